import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import InputError
from skilltax.core.results import RESULT_SCHEMA
from skilltax.importers.table import read_results

from helpers import shared

COUNTS = "arm,tasks,control_passes,gains,regressions\n"


def read(folder, text, **columns):
    (folder / "r.csv").write_text(text)
    results = read_results(folder / "r.csv", columns)
    assert results.trials.schema == RESULT_SCHEMA
    return results


def test_aliases_and_mappings(tmp_path):
    text = "Case,Condition,Epoch,Status,input_tokens,output_tokens\n007,a,1.0,PASS,5,2\n7,a,1,no,5,"
    trials = read(tmp_path, text, task="Case", passed="status").trials
    assert trials.select("stack", "task", "arm", "seed", "passed", "tokens").rows() == [
        ("default", "007", "a", "1", True, 7),
        ("default", "7", "a", "1", False, None),
    ]


def test_missing_is_never_a_failure(tmp_path):
    results = read(
        tmp_path, "task,arm,passed,status\n1,a,,\n2,a,0,error\n3,a,,timeout\n4,a,1,limit"
    )
    rows = results.trials.select("status", "passed").rows()
    assert rows == [("error", None), ("error", None), ("limit", False), ("limit", True)]
    assert "missing, not failed: 1." in results.warnings[0]


@pytest.mark.parametrize(("score", "passed"), [("0.0", [True, False, None]), ("0.5", [None] * 3)])
def test_scores(tmp_path, score, passed):
    trials = read(tmp_path, f"task,arm,score\n1,a,1\n2,a,{score}\n3,a,").trials
    assert trials["passed"].to_list() == passed
    assert trials["status"].to_list() == ["graded", "graded", "error"]


def test_the_harness_is_named_only_where_needed(tmp_path):
    text = "harness,model,task,arm,passed\nx,m,1,a,1\ny,m,1,a,1\ny,n,1,a,1"
    assert read(tmp_path, text).trials["stack"].to_list() == ["x/m", "y/m", "n"]


def test_rows_are_never_pooled_silently(tmp_path):
    rows = "\n1,a,1,0,hot\n1,a,0,0,cold"
    with pytest.raises(InputError, match=r"line 2 and line 3.*'heat' tells them apart"):
        read(tmp_path, "task,arm,passed,seed,heat" + rows)
    results = read(tmp_path, "task,arm,passed,other,heat" + rows)
    assert results.trials["seed"].to_list() == ["0", "1"]
    assert "differ in 'heat'" in results.warnings[0]


def test_only_a_studys_current_rows_are_read(tmp_path):
    rows = {"key": ["k", "l"], "current": [False, True], "passed": [False, True]}
    pl.DataFrame({**rows, "task": "t", "arm": "a", "seed": 0}).write_parquet(tmp_path / "t.parquet")
    assert read_results(tmp_path / "t.parquet", {}).trials["passed"].to_list() == [True]


@given(st.integers(1, 9), st.integers(0, 9), st.integers(0, 9), st.integers(0, 9))
def test_counts_expand_to_the_same_counts(tmp_path_factory, both, neither, gains, losses):
    row = f"{both + neither + gains + losses},{both + losses}"
    text = f"{COUNTS}a,{row},{gains},{losses}\nb,{row},0,0"
    results = read(tmp_path_factory.getbasetemp(), text)
    wide = results.trials.pivot("arm", index="task", values="passed")
    pairs = wide.select("none", "a").rows()
    outcomes = [(True, True), (False, False), (False, True), (True, False)]
    assert [pairs.count(outcome) for outcome in outcomes] == [both, neither, gains, losses]
    assert wide["b"].equals(wide["none"])
    assert not results.named_tasks


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("task,arm,pased\n1,a,1", {}, "Did you mean 'pased'"),
        ("task,arm,passed\n1,a,1", {"arm": "amr"}, "Did you mean 'arm'"),
        ("task,arm,passed\n1,a,1", {"sead": "arm"}, "Did you mean 'seed'"),
        ("task,arm,passed\n\n1,a,maybe", {}, "line 3: passed is 'maybe'. Write true"),
        ("task,arm,passed\n1,,1", {}, "line 2: arm is empty"),
        ("task,arm,passed,status\n1,a,0,failed", {}, "status is 'failed'"),
        (COUNTS + "a,10,8,3,0", {}, "gains is '3'"),
        (COUNTS + "a,10,2,0,3", {}, "regressions is '3'"),
        (COUNTS + "a,10,5,0,0\nb,10,6,0,0", {}, "line 3: control_passes is '6'"),
        (COUNTS + "a,10,5,0,0\na,10,5,0,0", {}, "line 3: arm is 'a'"),
        (COUNTS + "a,99999999999,5,0,0", {}, "over 10,000,000 trials"),
    ],
)
def test_bad_results(tmp_path, text, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, **columns)


def test_published_tables():
    path = shared("published/supabase-evals/trials.csv")
    trials = read_results(path, {}).trials
    mapped = read_results(path, {"arm": "condition", "stack": "model", "seed": "repeat"}).trials
    assert trials.equals(mapped)
    assert (trials.height, trials["stack"].n_unique()) == (880, 5)
    counts = read_results(shared("published/regression-tax/table2.csv"), {}).trials
    assert counts.filter(pl.col("arm") != "none").n_unique(["stack", "benchmark", "arm"]) == 14
    scores = read_results(shared("published/moe-four-arm/runs.csv"), {}).trials
    assert (scores.height, scores["passed"].count()) == (120, 0)


def test_a_closing_total_is_left_out_unless_it_names_an_arm(tmp_path):
    (tmp_path / "r.csv").write_text("task,arm,passed\na,none,1\ntotal,none,1\nTotal,,2\n")
    results = read_results(tmp_path / "r.csv", {})
    assert results.trials["task"].to_list() == ["a", "total"]
    assert "closing rows (Total)" in results.warnings[0]


def test_names_that_look_alike_are_joined_or_warned_of(tmp_path):
    rows = "task,arm,passed\ncaf\u00e9,a,1\ncafe\u0301,a.,0\n"
    (tmp_path / "r.csv").write_text(rows, encoding="utf-8")
    results = read_results(tmp_path / "r.csv", {})
    assert results.trials["task"].to_list() == ["caf\u00e9"] * 2
    assert "'a' and 'a.' differ only in how they are typed" in results.warnings[0]
