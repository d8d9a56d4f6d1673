import itertools

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltax.analysis.compare.shift import change_in_lift

from helpers import shared, write_skill

# The library fixes the odd tasks. The new model needs no help with them, and trips on task 2.
AGENT = """#!/bin/sh
n=$(tail -n 1 | tr -dc 0-9)
skills=$(ls "$SKILLTAX_SKILLS")
if [ -n "$skills" ] && [ "$n" = 2 ] && [ -e {new} ]; then echo wrong
elif [ -n "$skills" ] || [ -e {new} ] || [ $((n % 2)) = 0 ]; then echo "$n"
else echo wrong; fi
"""
ROWS = """skill,model,passes_with,passes_without,cases,judge,case_set_hash
a,old,9,1,10,j1,x
a,new,9,6,10,j2,x
b,old,5,5,10,j1,y
b,new,12,10,20,j1,z
c,old,3,0,3,j1,w
c,new,9,0,10,j1,w
d,old,9,0,10,j1,v
"""


def write_trials(project, **stacks):
    """For each stack, the control's passes, the treatment's and the skill read, a letter a task."""
    lines = ["stack,task,arm,passed,bodies_read"]
    for stack, (control, treatment, reads) in stacks.items():
        for task, (p, q, read) in enumerate(zip(control, treatment, reads, strict=True)):
            lines += [f"{stack},t{task},none,{p},", f"{stack},t{task},lib,{q},{read}"]
    (project.folder / "t.csv").write_text("\n".join(lines).replace("?", "") + "\n")


def test_models_run_in_two_commands_are_compared(project):
    project.write_tasks(16)
    (project.folder / "agent").write_text(AGENT.format(new=project.folder / "new"))
    sweep = "+sweep=models", *project.BASE[:-1], "seed=0"
    assert project.run(*sweep, "stack.model=m:1").code == 0
    (project.folder / "new").touch()
    assert project.run(*sweep, "stack.model=m:2").code == 0

    pair = project.run("compare", "models", "--json").comparison
    assert (pair["credit"], pair["verdict"], pair["change"]) == ("model", "fell", -56.25)
    assert pair["p"] == pytest.approx(2 / 2**9)
    rates = [
        pair[w][f"{arm}_rate"] for w in ("before", "after") for arm in ("control", "treatment")
    ]
    assert rates == [50, 100, 100, 93.75]
    assert [task["task"] for task in pair["broken"]] == ["t2"]
    assert [len(found["tasks"]) for found in pair["redundant"]] == [8]
    assert project.run("compare", "models:m:2", "models:m:1", "--json").json["mean"] == 56.25
    text = project.run("compare", "models", "--markdown").out
    assert "Only the model moved" in text
    assert "With the library held fixed" in text


def test_all_that_moved_is_listed_and_edited_tasks_are_not_shared(project):
    project.sweep("stack.model=old", "study=./a")
    project.write_tasks(11, answer=lambda n: n or 7)
    tasks = project.folder / "tasks.yaml"
    tasks.write_text(tasks.read_text().replace("Say 4,", "Tell 4,"))
    write_skill(project.folder / "lib", "more")
    project.sweep("stack.model=new", "stack.timeout_sec=50", "study=./b")
    pair = project.run("compare", "a", "b", "--json").comparison
    assert {*pair["moved"]} - {"model served"} == {
        "model",
        "settings",
        "task set",
        "grader",
        "library",
    }
    assert (pair["credit"], pair["tasks"]) == (None, 9)


def test_two_versions_of_a_library(project):
    write_skill(project.folder / "v2", "numbers", body="fix 1\n")
    project.sweep("library=./lib,./v2")
    pair = project.run("compare", "out", "lib", "v2", "--json").comparison
    assert (pair["credit"], pair["change"], pair["verdict"]) == ("library", -10, "cannot tell")
    assert "model" not in pair["unknown"]
    assert project.run("compare", "out").refused("only one stack")
    assert project.run("compare", "out", "out").refused("Both sides")
    assert project.run("compare", "out:lib", "out:v3").refused("'v3'")


def test_simulated_worlds_stay_apart(project):
    project.simulate("+sweep=models", "stack.world=0,1", "benchmark.tasks=10")
    ran = project.run("compare", "out", "--json")
    assert ran.comparison["moved"] == ["settings"]
    assert ran.json["summary"].startswith("Simulated.")


def test_a_skill_is_redundant_only_if_the_control_now_passes(project):
    reads = "aaaaaaabbbbbbbcc"
    now = "1111111000000011"  # b's lift is gone too, but only because it stopped working
    write_trials(project, old=("0" * 16, "1" * 16, reads), new=(now, now, reads))
    pair = project.run("compare", "t.csv", "--json").comparison
    assert [found["skill"] for found in pair["redundant"]] == ["a"]
    assert [found["skill"] for found in pair["maybe_redundant"]] == ["c"]
    assert pair["credit"] is None
    assert "Cannot tell" in project.run("compare", "t.csv").out


def test_a_table_that_says_it_is_simulated_is_marked_so(project):
    write_trials(project, old=("0" * 8, "1" * 8, "a" * 8), new=("1" * 8, "1" * 8, "a" * 8))
    table = project.folder / "t.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([f"{header},simulated", *(f"{row},true" for row in rows)]))
    assert project.run("compare", "t.csv", "--json").json["summary"].startswith("Simulated.")
    report = project.run("report", "t.csv", "--json").json
    assert [c["simulated"] for c in report["comparisons"]] == [True, True]


def test_a_missing_trial_is_no_failure_and_seven_tasks_give_no_change(project):
    write_trials(project, old=("0" * 8, "1" * 8, "a" * 8), new=("0" * 8, "?1111111", "a" * 8))
    ran = project.run("compare", "t.csv", "--json")
    pair = ran.comparison
    assert (pair["tasks"], pair["change"], pair["p"], pair["broken"]) == (7, None, None, [])
    assert (ran.json["pairs"], ran.json["left_out"], ran.json["mean"]) == (0, 1, None)
    assert "we cannot tell" in project.run("compare", "t.csv").out


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(-6, 6), min_size=8, max_size=9))
def test_p_is_the_share_of_sign_flips_as_extreme(thirds):
    tasks = pl.DataFrame({"lift_after": [n / 6 for n in thirds]})
    change, low, high, p = change_in_lift(tasks.with_columns(lift_before=-pl.col("lift_after")))
    sums = [abs(sum(signed)) for signed in itertools.product(*((n, -n) for n in thirds))]
    assert p == pytest.approx(sum(s >= abs(sum(thirds)) for s in sums) / len(sums))
    assert low <= change <= high
    assert low < high


def test_a_row_per_skill_and_model(project):
    (project.folder / "t.csv").write_text(ROWS)
    found = project.run("compare", "t.csv", "--json").json
    keys = "pairs", "fell", "rose", "mean", "same_cases", "left_out"
    assert [found[key] for key in keys] == [2, 1, 1, -20, 1, 1]
    assert any("the judge changed too" in warning for warning in found["warnings"])
    assert project.run("compare", "t.csv", "new", "old", "--json").json["mean"] == 20


@pytest.mark.parametrize(
    ("row", "words"),
    [("a,old,1,1,10,,", "already has"), ("e,new,11,1,10,,", "line 9"), ("a,x,1,1,9,,", "3 stacks")],
)
def test_bad_rows_are_refused(project, row, words):
    (project.folder / "t.csv").write_text(f"{ROWS}{row}\n")
    assert project.run("compare", "t.csv").refused(words)


def test_lifts_as_shares_under_other_headers(project):
    (project.folder / "t.csv").write_text("Name;Model;Gain;N\na;old;0,5;10\na;new;0,25;10\n")
    flags = "--column", "skill=Name", "--column", "lift=Gain"
    found = project.run("compare", "t.csv", *flags, "--json").json
    assert (found["mean"], found["same_cases"]) == (-25, None)


def test_published_lifts_across_models(project):
    found = project.run("compare", shared("published/skill-lift-across-models/runs.csv"), "--json")
    keys = "pairs", "fell", "rose", "mean", "median", "same_cases"
    assert [round(found.json[key], 1) for key in keys] == [45, 34, 11, -17.2, -18.2, 4]
    assert any("4 pairs" in w and "judge and the harness" in w for w in found.json["warnings"])


def test_imported_studies_match_by_id_and_credit_nothing(project):
    for study, control in (("a", "0" * 8), ("b", "1" * 8)):
        write_trials(project, **{study: (control, "1" * 8, "s" * 8)})
        assert project.run("import", "t.csv", "--study", study).code == 0
    pair = project.run("compare", "a", "b", "--json").comparison
    assert (pair["tasks"], pair["change"], pair["credit"]) == (8, -100, None)
    assert {"library", "grader", "settings"} <= set(pair["unknown"])


def test_a_table_of_skills_names_what_it_leaves_out(project):
    (project.folder / "t.csv").write_text(ROWS + "Total,,56,22,73,,\n")
    warnings = " ".join(project.run("compare", "t.csv", "--json").json["warnings"])
    assert "closing rows (Total)" in warnings
    assert "on one side only: 'd'." in warnings
