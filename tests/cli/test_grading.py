import subprocess
import sys

import pytest
from spreadsheets import three_cases, write_dataset, write_workbook

ANSWERS = f"""truth,prediction,tolerance
316,317,1%
316,317,
316,,0
316,"316
in total",0
316,"316{" " * 300}in total",0
1957,1958,0.01
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SKILLTAX_CACHE", str(tmp_path / "cache"))


def test_answers_keep_their_order_and_their_spacing(project):
    (project.folder / "a.csv").write_text(ANSWERS)
    rows = project.run("grade", "answers", "a.csv", "--json").json["rows"]
    assert [row["official"] for row in rows] == [True, False, False, False, False, True]
    assert [row["careful"] for row in rows] == [True, False, False, True, True, False]
    out = project.run("grade", "answers", "a.csv").out
    assert "line 8: official passes, careful fails (year)" in out
    assert "careful: 3 of 6 pass (50.0%)" in out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("truth,predictions\n1,1\n", "Did you mean 'predictions'"),
        ("truth,prediction\n,1\n", "line 2: truth is empty"),
        ("truth,prediction,tolerance\n1,1,5\n", "line 2: tolerance is '5'"),
    ],
)
def test_a_bad_table_is_refused(project, text, words):
    (project.folder / "a.csv").write_text(text)
    assert project.run("grade", "answers", "a.csv").refused(words)


def test_workbooks_are_graded_twice_with_faults_apart(project):
    tasks = {name: {} for name in ("value", "formula", "wrong", "absent")}
    tasks |= {"idle": {"answer_position": "A1"}, "all": three_cases("all"), 7: three_cases(7)}
    write_dataset(project.folder / "data", tasks)
    outputs = {"value": (1, 2), "1_formula_output": (1, "=A1*2"), "Wrong": (1, 3), "x": (1, 2)}
    outputs |= {f"{n}_all_output": (n, 2 * n) for n in (1, 2, 3)} | {"1_7_output": (1, 2)}
    outputs |= {"idle": (1, 2)}
    for name, cells in outputs.items():
        write_workbook(project.folder / "out" / f"{name}.xlsx", *cells)
    command = "grade", "workbooks", "data", "out", "--no-libreoffice"
    found = project.run(*command, "--json").json
    rows = {row["task"]: row for row in found["tasks"]}
    assert {name: (row["value_only"], row["recalculated"]) for name, row in rows.items()} == {
        "value": (True, True),
        "formula": (False, True),
        "wrong": (False, False),
        "absent": (False, False),
        "all": (True, True),
        "7": (False, False),
    }
    assert rows["formula"]["artifact"] == "uncached"
    assert [fault["task"] for fault in found["faults"]] == ["idle"]
    assert found["unused_files"] == ["x.xlsx"]
    out = project.run(*command).out
    assert "missing output: 2 of 6" in out
    assert f"idle: {found['faults'][0]['reason']}" in out


def test_unclear_outputs_are_refused(project):
    write_dataset(project.folder / "data", {1: {}})
    command = "grade", "workbooks", "data", "out"
    assert project.run(*command).refused("out is not a folder")
    write_workbook(project.folder / "out" / "result.xlsx", 1, 2)
    assert project.run(*command).refused("it holds workbooks such as result.xlsx")
    for name in ("1.xlsx", "1_1_output.xlsx"):
        write_workbook(project.folder / "out" / name, 1, 2)
    assert project.run(*command).refused("both answer task 1")
    assert project.run(*command, "--resave", "--no-libreoffice").refused("needs LibreOffice")


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("cli.verbs.checking", {"polars", "openpyxl", "ray", "hydra"}),
        ("api.grade.answers, skilltax.api.grade.workbooks", {"ray", "hydra"}),
    ],
)
def test_imports_stay_light(modules, heavy):
    code = f"import sys, skilltax.{modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not heavy & set(loaded)
