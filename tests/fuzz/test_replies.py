"""JSON in a model's reply."""

import json

from damage import as_json, corrupted, examples, joined, reshaped
from hypothesis import given

from skilltax.formats.replies import marked_in, objects_in

VERDICT = {"id": "mark", "verdicts": [{"n": 1, "met": True, "evidence": 'It says {"a": 1}.'}]}
chatter = joined([*'{}[]":,\\\n ', '{"a"', '{"a": 1}', "```json\n"], 8)


@examples(100)
@given(chatter, chatter)
def test_an_object_is_found_in_any_chatter(before, after):
    assert VERDICT in objects_in(f"{before} so:\n```json\n{json.dumps(VERDICT)}\n```\n{after}")


@examples(100)
@given(
    reshaped(VERDICT).map(as_json)
    | corrupted(json.dumps(VERDICT).encode()).map(lambda data: data.decode(errors="replace"))
)
def test_what_is_found_can_be_stored(reply):
    for found in objects_in(reply):
        assert json.loads(json.dumps(found, ensure_ascii=False, allow_nan=False).encode()) == found


def test_what_cannot_be_written_is_replaced():
    assert list(objects_in('{"a\\ud800": [NaN, 1e999, 1]}')) == [{"a\ufffd": [None, None, 1]}]


def test_a_marked_object_is_found_inside_another_and_the_last_comes_first():
    reply = '{"id": "m", "n": 1} {"id": "x"} {"result": [{"id": "m", "n": 2}]}'
    assert [found["n"] for found in marked_in(reply, "m")] == [2, 1]
