"""Damage to a journal costs only the rows that it touches."""

import json

import pytest
from damage import as_json, corrupted, examples, reshaped
from hypothesis import given
from hypothesis import strategies as st

from skilltax.study.schema import TRIALS
from skilltax.study.table import StoredTable


def row(key, **cells):
    sound = {"key": key, "time": 1.5, "seed": 10, "simulated": True, "bodies_read": ["a"]}
    return sound | {"reply": 'é\u2028\n{"key": "quoted", "time": 2}\n'} | cells


ROWS = [row(letter * 50) for letter in "abc"]
LINES = [json.dumps(each, ensure_ascii=False).encode() for each in ROWS]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return StoredTable(tmp_path_factory.mktemp("fuzz"), "trials", TRIALS, identity=("key",))


def rows_in(table):
    return table.read().select(list(ROWS[0])).to_dicts()


def check(table, data):
    table.journal.write_bytes(data)
    found, lines = rows_in(table), data.split(b"\n")
    for line, each in zip(LINES, ROWS, strict=True):
        if line in lines and data.count(each["key"].encode()) == 1:
            assert each in found
    assert len(found) <= data.count(b'"key"')
    assert "quoted" not in [each["key"] for each in found]
    table.append([later := row("later", time=99.0)])
    assert sorted(rows_in(table), key=str) == sorted([*found, later], key=str)


@examples(100)
@given(corrupted(b"".join(b"\n" + line + b"\n" for line in LINES)))
def test_corrupted_bytes(table, data):
    check(table, data)


@examples(100)
@given(reshaped([row("odd")]), st.integers(0, 3))
def test_a_reshaped_row(table, odd, place):
    check(table, b"\n".join([*LINES[:place], *(as_json(o).encode() for o in odd), *LINES[place:]]))


@pytest.mark.parametrize("cost", [float("nan"), float("inf"), 10**400], ids=["nan", "inf", "huge"])
def test_a_number_that_cannot_be_stored_is_unknown_and_its_row_stays(tmp_path, cost):
    table = StoredTable(tmp_path, "trials", TRIALS, identity=("key",))
    table.append([row("a", cost_usd=0.5), row("b", cost_usd=cost), row("c", cost_usd=1.0)])
    assert table.read().select("key", "cost_usd").rows() == [("a", 0.5), ("b", None), ("c", 1.0)]
