"""A damaged table of results or file of tasks is read, or refused by name."""

import csv
import io
import json
import re
import zipfile

import openpyxl
import polars as pl
import pytest
from damage import as_json, corrupted, examples, joined, odd_values, reshaped
from hypothesis import assume, given
from hypothesis import strategies as st

from skilltax.benchmarks.task_entries import KEYS
from skilltax.benchmarks.task_file import TaskFile
from skilltax.core import InputError
from skilltax.formats.table import read_table
from skilltax.importers.table import read_results

TRIALS = [
    {"task": task, "arm": arm, "seed": 1, "passed": task == "a", "score": 0.5, "status": "ok"}
    | {"input_tokens": 5, "output_tokens": 7, "cost_usd": 0.1, "bodies_read": "tea"}
    for task in "ab"
    for arm in ("none", "tea")
]
COUNTS = [{"arm": "tea", "tasks": 20, "gains": 3, "regressions": 2, "control_passes": 5}]
WIDE = [{"task": task, "none": "pass", "tea": "fail"} for task in "ab"]
TASKS = [
    {"id": "a", "prompt": "Add.", "answer": "4", "tolerance": "1%", "tags": "x, y"},
    {"id": "b", "prompt": "Fix.", "check": "check.py -q", "files": "in.txt", "hidden": "key.txt"},
    {"id": "c", "prompt": "Say.", "expectations": ["Is short."], "setup": "true"},
    {"id": "d", "prompt": "Sum.", "workbook": "golden.xlsx", "range": "A1", "output": "o.xlsx"},
    {"id": "e", "prompt": "Own.", "grader": "own", "spec": {"a": 1}, "hidden": {"k": "key.txt"}},
]
TASK_FILE = {
    "name": "n",
    "notes": ["x"],
    "tag_notes": {"x": "y"},
    "defaults": {"tags": "z"},
    "tasks": TASKS,
}


def as_csv(rows, separator=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows(rows)
    return stream.getvalue().encode(errors="replace")


def grid(records):
    header = list(dict.fromkeys(key for record in records for key in record))
    cells = [[record.get(key, "") for key in header] for record in records]
    return [
        header,
        *([json.dumps(c) if isinstance(c, list | dict) else c for c in row] for row in cells),
    ]


def as_xlsx(rows):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(stream)
    return stream.getvalue()


def as_parquet(records):
    pl.DataFrame(records).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


@st.composite
def damaged_sheet(draw):
    """The damage is inside the zip, where its checksums do not catch it."""
    with (
        zipfile.ZipFile(io.BytesIO(XLSX)) as old,
        zipfile.ZipFile(data := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, draw(corrupted(part, 1)) if "sheet1" in name else part)
    return data.getvalue()


def damaged(records):
    rows = reshaped(grid(records)).map(lambda rows: [r for r in rows if isinstance(r, list)])
    return st.one_of(
        st.tuples(st.just("csv"), rows.map(as_csv) | corrupted(as_csv(grid(records)))),
        st.tuples(st.just("json"), reshaped(records).map(lambda r: as_json(r).encode())),
    )


XLSX = as_xlsx(grid(TRIALS))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    for name in ("check.py", "in.txt", "key.txt"):
        (folder / name).write_text("pass\n")
    (folder / "golden.xlsx").write_bytes(XLSX)
    return folder


def attempt(read, folder, suffix, data):
    (path := folder / f"file.{suffix}").write_bytes(data)
    try:
        return read(path)
    except InputError as error:
        assert str(path) in str(error)  # noqa: PT017
        return None


def results(path):
    return read_results(path, {})


def tasks(path):
    return TaskFile(str(path)).load().tasks


@examples(120)
@given(
    st.one_of(
        *map(damaged, (TRIALS, COUNTS, WIDE)),
        st.tuples(st.just("parquet"), corrupted(as_parquet(TRIALS), 1)),
        st.tuples(st.just("xlsx"), damaged_sheet()),
    )
)
def test_results(folder, file):
    if found := attempt(results, folder, *file):
        trials = found.trials
        assert not trials.select("stack", "benchmark", "task", "arm", "seed").is_duplicated().any()
        assert trials["task"].null_count() == trials["arm"].null_count() == 0
        assert trials["score"].is_finite().all()


def test_the_sound_files_are_read(folder):
    assert len(attempt(tasks, folder, "json", as_json(TASK_FILE).encode())) == len(TASKS)
    assert len(attempt(tasks, folder, "csv", as_csv(grid(TASKS[:4])))) == 4
    for records in (TRIALS, COUNTS, WIDE):
        assert attempt(results, folder, "csv", as_csv(grid(records)))


values = odd_values | st.sampled_from(
    ["[a", "[[a]]", '["a", 1]', "{a", "in.txt/a", "a\0.xlsx", "a\0/b"]
)
task_files = reshaped(TASK_FILE, values).map(lambda document: as_json(document).encode())


@examples(150)
@given(
    st.one_of(
        st.tuples(st.sampled_from(["json", "yaml"]), task_files),
        st.tuples(st.just("yaml"), corrupted(as_json(TASK_FILE).encode())),
        damaged(TASKS[:4]),
    )
)
def test_tasks(folder, file):
    assume(not re.search(rb"(?<!\w)/|\.\.|~", file[1]))  # it would read outside the folder
    if found := attempt(tasks, folder, *file):
        assert len({task.id for task in found}) == len(found)
        assert all(task.id and task.prompt.encode() and task.digest for task in found)


cells = joined([*'a1,;\t|"\n ', "é"], 5).filter(lambda cell: not set(cell) & set("\0\r\ufeff"))


@examples(60)
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_cells_come_back_as_written(folder, rows, separator):
    rows = [(f"t{n}", f"<{one}>", f"<{other}>") for n, (one, other) in enumerate(rows)]
    data = as_csv([header := ("id", "prompt", "answer"), *rows], separator)
    table = attempt(lambda path: read_table(path, KEYS), folder, "csv", data)
    assert table.frame.select(header).rows() == rows
