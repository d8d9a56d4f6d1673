"""`recordings` holds trimmed output of the pinned programs, run against a scripted server."""

import csv
import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltax.api.trace import trace
from skilltax.core import InputError, Outcome, Search, Step, Trace, Usage, limits
from skilltax.core.faults import failure
from skilltax.study.artifacts import save_outcome, trial_folder
from skilltax.study.manifest import Manifest
from skilltax.study.store import open_for_writing
from skilltax.traces import claude_code, codex, opencode
from skilltax.traces.detect import read_transcript
from skilltax.traces.events import events

from helpers import shared

RECORDINGS = Path(__file__).parent / "recordings"
ALL = sorted(RECORDINGS.iterdir())
READERS = {"claude-code": claude_code, "codex": codex, "opencode": opencode}


def recording(name):
    return next(RECORDINGS.glob(f"{name}.json*"))


def recorded(name):
    return events(recording(name).read_text())


def lines(*found):
    return "".join(json.dumps(event) + "\n" for event in found)


@pytest.mark.parametrize("kind", ["stream", "stored"])
@pytest.mark.parametrize("name", [*READERS, "codex-code"])
def test_one_run_reads_alike_from_every_program(name, kind):
    form, outcome = read_transcript(recording(f"{name}.{kind}"))
    run = outcome.trace
    assert name.startswith(form)
    assert (outcome.status, outcome.reply) == ("graded", "Three minutes.")
    assert run.usage == Usage(3000, 150, 900, 0.009045 if name == "claude-code" else None)
    assert (len(run.tool_calls), run.bodies_read) == (1, ("tea",))


@pytest.mark.parametrize("kind", ["stream", "stored"])
def test_failures(kind):
    for name in READERS:
        outcome = read_transcript(recording(f"{name}-401.{kind}"))[1]
        assert (outcome.status, outcome.fault, outcome.reply) == ("error", "fatal", "")
        assert "invalid key" in outcome.detail
    assert read_transcript(recording(f"claude-code-cap.{kind}"))[1].status == "limit"


@pytest.mark.parametrize("name", ["claude-code-slash", "codex-401"])
def test_a_stored_session_shows_an_injected_body(name):
    assert read_transcript(recording(f"{name}.stored"))[1].trace.bodies_read == ("tea",)


@pytest.mark.parametrize("name", ["codex.stored", *(f"{name}.stream" for name in READERS)])
def test_a_transcript_cut_anywhere_is_an_error(name):
    text = recording(name).read_text().rstrip()
    for end in range(0, len(text) - 1, 97):
        assert READERS[name.split(".")[0]].read(text[:end]).status == "error"


@pytest.mark.parametrize(
    ("message", "status", "expected"),
    [
        ("Slow down", 429, ("error", "passing")),
        ("You exceeded your current quota", 429, ("error", "fatal")),
        ("Your credit balance is too low", 400, ("error", "fatal")),
        ("exceeded retry limit, last status: 429 Too Many Requests", None, ("error", "passing")),
        ("We're currently experiencing high demand", None, ("error", "passing")),
        ("API Error: Unable to connect to API (ConnectionRefused)", None, ("error", "passing")),
        ("Prompt is too long", 400, ("limit", None)),
        ("Codex ran out of room in the model's context window.", None, ("limit", None)),
        ("Unknown field: network", 400, ("error", None)),
    ],
)
def test_kinds_of_failure(message, status, expected):
    ending = failure(message, status)
    assert (ending.status, ending.fault) == expected


def test_claude_code_states_no_placeholder_and_no_guess():
    *run, result = recorded("claude-code.stream")
    assert claude_code.read(lines(*run)).trace.usage == Usage(3000, None, 900)
    result["modelUsage"]["other"] = {"inputTokens": 5, "outputTokens": 1, "costBasis": "unknown"}
    assert claude_code.read(lines(*run, result)).trace.usage == Usage(3005, 151, 900)


def test_a_count_may_be_spelt_otherwise_but_must_be_one():
    usage = {"input_tokens": 30.0, "output_tokens": "5", "cached_input_tokens": True}
    assert codex.read(lines({"type": "turn.completed", "usage": usage})).trace.usage == Usage(30, 5)


def test_codex_retries_warnings_and_searches():
    *run, end = recorded("codex.stream")
    search = {"type": "mcp_tool_call", "server": "s", "tool": "search", "arguments": {"query": "a"}}
    items = [
        {"type": "error", "message": "A warning"},
        search | {"status": "failed", "error": {"message": "Down"}},
        {"type": "web_search", "query": "b"},
    ]
    added = [{"type": "item.completed", "item": item} for item in items]
    outcome = codex.read(lines(*run, {"type": "error", "message": "Reconnecting..."}, *added, end))
    assert (outcome.status, outcome.trace.searches) == (
        "graded",
        (Search("a", "Down"), Search("b")),
    )


def test_a_rollout_without_marks_of_turns_ends_on_its_message():
    items = [e["payload"] for e in recorded("codex.stored") if e["type"] == "response_item"]
    wrapped = [{"type": "response_item", "payload": item} for item in items]
    for run in (wrapped, [{"record_type": "state"}, *items]):
        assert codex.read(lines(*run)).status == "graded"
        assert codex.read(lines(*run[:-1])).status == "error"


def test_opencodes_summary_is_never_the_answer():
    def turn(text):
        parts = [{"type": "step-start"}, {"type": "text", "text": text}]
        return [{"part": part} for part in [*parts, {"type": "step-finish", "reason": "stop"}]]

    overflow = {"type": "error", "error": {"name": "ContextOverflowError"}}
    notice = {"type": "text", "synthetic": True, "metadata": {"compaction_continue": True}}
    summary = [*turn("So far"), {"part": notice | {"text": "Go on"}}]
    for run, expected in [
        ([overflow], ("limit", "")),
        ([overflow, *turn("So far")], ("limit", "")),
        ([overflow, *summary, overflow], ("limit", "")),
        (summary, ("error", "")),
        ([overflow, *summary, *turn("42")], ("graded", "42")),
    ]:
        outcome = opencode.read(lines(*run))
        assert (outcome.status, outcome.reply) == expected


@pytest.mark.parametrize("path", ALL, ids=lambda path: path.name)
def test_a_file_as_people_save_it(path, tmp_path):
    text, copy = path.read_text(), tmp_path / "copy"
    for data in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        f"[warn] hello\n{{\n{text}\n".encode() + b'{"type": "caf\xc3',
        f"{text}\n--- stderr\n{recording('codex-401.stream').read_text()}".encode(),
        "\n".join(json.dumps(event, indent=2) for event in events(text)).encode(),
        json.dumps(events(text)).encode(),
    ):
        copy.write_bytes(data)
        assert read_transcript(copy) == read_transcript(path)


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "\ud800", "text"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("type"), inner),
    max_leaves=3,
)


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@settings(max_examples=300, deadline=None)
@given(st.sampled_from(ALL), st.lists(st.tuples(st.integers(0, 999), values), max_size=20))
def test_any_value_anywhere_gives_an_outcome_that_can_be_stored(path, changes):
    found = events(path.read_text())
    places = list(slots(found))
    for index, value in changes:
        holder, key = places[index % len(places)]
        holder[key] = value
    for reader in READERS.values():
        outcome = reader.read(lines(*found))
        assert (outcome.status == "graded") == (outcome.detail == "")
        json.dumps(
            [outcome.reply, asdict(outcome.trace)], allow_nan=False, ensure_ascii=False
        ).encode()


def test_what_is_not_a_transcript(tmp_path, monkeypatch):
    path = tmp_path / "file"
    for data in (b"", b"hello", b'{"a": 1}', b"[" * 100_000, bytes(range(1, 256)) * 2):
        path.write_bytes(data)
        with pytest.raises(InputError, match="file is not a transcript"):
            read_transcript(path)
    with pytest.raises(InputError, match="holds no trace"):
        read_transcript(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        read_transcript(tmp_path / "gone")
    monkeypatch.setattr(limits, "STREAM_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read_transcript(path)


def test_a_trials_folder_gives_the_stored_trace(tmp_path):
    stored = Trace((Step("agent", "Hi"),), Usage(1, 2), bodies_read=("soup",))
    outcome = Outcome(trace=stored, transcript=recording("codex-401.stream").read_bytes())
    save_outcome(tmp_path, "abcd", outcome, agent="codex", version="1")
    form, found = read_transcript(trial_folder(tmp_path, "abcd"))
    assert (form, found.status, found.trace) == ("codex", "error", stored)


def test_a_studys_status_outranks_the_transcripts(tmp_path):
    outcome = Outcome(transcript=recording("codex.stream").read_bytes())
    with open_for_writing(tmp_path) as study:
        study.ask(Manifest())
        study.trials.append([{"key": "abcd", "status": "invalid", "detail": "Why", "time": 1.0}])
        save_outcome(tmp_path, "abcd", outcome, agent="codex", version="1")
        folder = trial_folder(tmp_path, "abcd")
        for path in (folder, folder / "transcript.txt"):
            assert "Status       invalid: Why" in repr(trace(path))


def test_the_view_is_short_and_harmless(tmp_path):
    path = tmp_path / "run"
    text = json.dumps("\x1b[2J\nStatus forged\n" + "x" * 5000)
    path.write_text(recording("codex.stream").read_text().replace('"Three minutes."', text))
    view = repr(trace(path))
    assert "\\x1b[2J" in view
    assert "\nStatus forged" not in view
    assert "Skills read  tea" in view
    assert "x" * 500 not in view
    assert "x" * 5000 in repr(trace(path, full=True))


@pytest.mark.parametrize("name", ["claude-code.stored", "opencode-401.stream"])
def test_json_is_the_same_after_a_trip_through_atif(name, tmp_path):
    direct = trace(recording(name)).to_dict()
    (tmp_path / "atif").write_text(json.dumps(trace(recording(name)).to_atif()))
    assert (direct["tool_calls"], direct["bodies_read"]) == (1, ["tea"])
    assert trace(tmp_path / "atif").to_dict() == direct | {"format": "atif"}


def test_the_verb_needs_neither_ray_nor_hydra():
    code = "import sys, skilltax.api.trace; assert not {'ray', 'hydra'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_published_claude_code_sessions():
    folder = shared("published/claude-code-traces")
    runs = []
    for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        outcome = read_transcript(folder / row["file"])[1]
        sent = sum(int(row[f"{part}_tokens"]) for part in ("input", "cache_write", "cache_read"))
        assert (outcome.status, outcome.trace.usage.input_tokens) == ("graded", sent)
        assert outcome.trace.bodies_read == (row["task"],) * int(row["body_read"])
        runs.append(outcome.trace)
    assert sum(len(run.tool_calls) for run in runs) == 438
    assert sum(run.usage.output_tokens for run in runs) == 175_325


def test_published_codex_trials():
    folder = shared("published/codex-harbor-trials")
    for row in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        trial = folder / row["trial"]
        for path in (trial, trial / "agent/codex.txt", next(trial.rglob("rollout-*"))):
            outcome = read_transcript(path)[1]
            assert outcome.status == ("error" if row["error"] else "graded")
            assert str(outcome.trace.usage.output_tokens or "") == row["output_tokens"]
            assert not outcome.trace.bodies_read
