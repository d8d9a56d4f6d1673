import json
import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import File, Outcome, Step, Trace
from skilltax.study.artifacts import load_outcome, save_outcome
from skilltax.study.table import StoredTable

SCHEMA = pl.Schema({"key": pl.String(), "text": pl.String(), "time": pl.Float64()})


def table_in(folder):
    return StoredTable(Path(folder), "rows", SCHEMA, identity=("key",))


@given(st.lists(st.text(max_size=8), min_size=1, max_size=5), st.data())
def test_a_journal_cut_anywhere_keeps_its_whole_rows_and_takes_more(texts, data):
    rows = [{"key": str(n), "text": text, "time": float(n)} for n, text in enumerate(texts)]
    with tempfile.TemporaryDirectory() as folder:
        table, ends = table_in(folder), []
        for row in rows:
            table.append([row])
            ends.append(table.journal.stat().st_size - 1)
        cut = data.draw(st.integers(0, ends[-1] + 1))
        table.journal.write_bytes(table.journal.read_bytes()[:cut])
        whole = [row for row, end in zip(rows, ends, strict=True) if end <= cut]
        assert table.read().to_dicts() == whole
        later = {"key": "later", "text": "", "time": 99.0}
        table.append([later])
        assert table.read().to_dicts() == [*whole, later]


def test_a_crash_between_compacting_and_dropping_the_journal_counts_nothing_twice(tmp_path):
    table = table_in(tmp_path)
    table.append([{"key": "a", "text": "error", "time": 1.0}])
    stale = table.journal.read_bytes()
    table.append([{"key": "a", "text": "retried \ud800", "time": 2.0}])
    table.compact(table.read())
    table.journal.write_bytes(stale + b"\0" * 40)
    assert table.read()["text"].to_list() == ["retried ?"]


def test_an_outcome_is_stored_whole_and_inside_its_folder(tmp_path):
    outputs = (File("a/run.sh", b"\xff", executable=True),)
    outcome = Outcome("x\r\n" * 5000, trace=Trace((Step("agent", "hi"),)), outputs=outputs)
    save_outcome(
        tmp_path,
        "abc",
        Outcome(outputs=(File("old", b""), File("../../../x", b""))),
        agent="a",
        version="1",
    )
    save_outcome(tmp_path, "abc", outcome, agent="a", version="1")
    assert load_outcome(tmp_path, "abc", "cut") == outcome
    assert sorted(path.name for path in tmp_path.iterdir()) == ["attempts", "trials"]
    assert (tmp_path / "attempts/abc/1/outputs/old").exists()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("manifest.json", json.dumps({"format": 99}), "Upgrade skilltax"),
        ("manifest.json", "{", "is damaged"),
        ("manifest.json", '{"name": "a web app"}', "not a skilltax manifest"),
        ("trials.parquet", "PAR1", "is damaged"),
    ],
)
def test_a_study_that_cannot_be_read_is_refused_and_left_alone(project, name, text, words):
    project.simulate()
    path = project.folder / "out" / name
    path.write_text(text)
    assert project.run("report", "out").refused(name, words)
    assert project.simulate().refused(name, words)
    assert path.read_text() == text


def test_a_lost_manifest_costs_no_trial(project):
    expected = project.sweep().comparison
    project.calls()
    (project.folder / "out/manifest.json").unlink()
    assert project.sweep().comparison == expected
    assert project.calls() == []
