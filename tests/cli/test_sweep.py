"""Sweeps through the command line, with a real shell agent."""

import json
import shutil
import subprocess

import pytest

from helpers import need, write_skill


def test_a_sweep_reports_gains_and_regressions_by_name(project):
    ran = project.sweep()
    c = ran.comparison
    assert ran.code == 0
    assert (c["control"], c["treatment"], c["tasks"]) == ("none", "lib", 10)
    assert (c["gains"], c["regressions"], c["retained"], c["residual"]) == (3, 1, 4, 2)
    assert (c["lift"], c["p"], c["noise_control"]) == (20, 0.625, None)
    assert [(t["task"], t["stack"], t["control"]) for t in c["regressed"]] == [
        ("t2", "command", "none")
    ]
    assert "cannot tell" in ran.json["summary"]
    assert project.run("report", "out", "--json").json == ran.json
    assert json.loads((project.folder / "out/report.json").read_text()) == ran.json


def test_a_control_runs_once_however_many_arms_use_it(project):
    write_skill(project.folder / "other", "more", body="fix 7\n")
    ran = project.sweep("library=./lib,./other", "exposure=full,descriptions", "seed=0,1")
    arms = [c["treatment"] for c in ran.json["comparisons"]]
    assert arms == ["lib", "lib:descriptions", "other", "other:descriptions"]
    assert [c["gains"] for c in ran.json["comparisons"]] == [3, 0, 1, 0]
    calls = project.calls()
    assert len(calls) == len(set(calls)) == ran.json["totals"]["trials"] == 5 * 10 * 2


def test_only_what_changed_runs_again(project):
    write_skill(project.folder / "other", "more", body="fix 7\n")
    both = "library=./lib,./other"
    project.sweep(both)
    assert len(project.calls()) == 30
    project.sweep(both, "stack.concurrency=1", "stack.timeout_sec=600.0")
    assert project.calls() == []
    project.sweep(both, "seed=0,1")
    assert len(project.calls()) == 30

    write_skill(project.folder / "lib", "numbers", body="fix 1\n")
    project.sweep(both, "seed=0,1")
    assert len(project.calls()) == 20
    report = project.run("report", "out", "--json").json
    assert [(c["gains"], c["regressions"]) for c in report["comparisons"]] == [(1, 0), (1, 0)]
    assert report["totals"]["trials"] == 60
    assert project.trials()["current"].value_counts(sort=True).rows() == [(True, 60), (False, 20)]

    write_skill(project.folder / "lib", "numbers", body="fix 1\nfix 3\nfix 5\nbreak 2\n")
    assert project.sweep().comparison["gains"] == 3
    assert project.calls() == []


def test_a_new_answer_regrades_and_runs_no_agent(project):
    project.sweep()
    project.calls()
    project.write_tasks(10, answer=lambda n: "wrong")
    c = project.sweep().comparison
    assert project.calls() == []
    assert (c["gains"], c["regressions"]) == (1, 3)


def test_two_answer_keys_share_trials_and_not_grades(project):
    shutil.copy("tasks.yaml", "first.yaml")
    project.write_tasks(10, answer=lambda n: "wrong")
    report = project.sweep("benchmark.path=first.yaml,tasks.yaml").json
    assert len(project.calls()) == report["totals"]["trials"] == 20
    assert [(c["benchmark"], c["gains"]) for c in report["comparisons"]] == [
        ("first", 3),
        ("tasks", 1),
    ]


def test_an_edited_agent_runs_again_and_a_moved_project_does_not(project, monkeypatch):
    project.sweep()
    project.calls()
    moved = project.folder / "moved"
    shutil.copytree(project.folder, moved)
    monkeypatch.chdir(moved)
    (moved / "lib").rename(moved / "renamed")
    assert project.sweep("library=./renamed").comparison["gains"] == 3
    assert project.calls() == []
    monkeypatch.chdir(project.folder)
    project.write_agent("true")
    project.sweep()
    assert len(project.calls()) == 20


def test_a_sweep_prints_its_own_comparisons_and_report_prints_all(project):
    write_skill(project.folder / "other", "more", body="fix 7\n")
    project.sweep("seed=0,1")
    assert project.sweep("library=./other").comparison["treatment"] == "other"
    comparisons = project.run("report", "out", "--json").json["comparisons"]
    assert [c["coverage"]["control"]["trials"] for c in comparisons] == [20, 10]
    against = project.run("report", "out", "--control", "lib", "--json").json["comparisons"]
    assert [(c["treatment"], c["regressions"]) for c in against] == [("none", 3), ("other", 3)]


def test_a_comparison_whose_stack_changed_is_left_out(project):
    write_skill(project.folder / "other", "more", body="fix 7\n")
    project.sweep()
    project.write_agent("true")
    project.sweep("library=./other")
    ran = project.run("report", "out", "--json")
    assert ran.comparison["treatment"] == "other"
    assert any(warning.startswith("Left out: lib") for warning in ran.json["warnings"])


def test_an_outside_fault_is_an_error_and_is_retried(project):
    broken = project.folder / "broken"
    broken.touch()
    project.write_agent(f'[ -e {broken} -a $n = 4 -a -n "$(ls $SKILLTAX_SKILLS)" ] && exit 75')
    ran = project.sweep()
    assert (ran.code, ran.json["totals"]["errors"]) == (3, 1)
    assert (ran.comparison["tasks"], ran.comparison["regressions"]) == (9, 1)
    assert (
        ran.comparison["lift_if_missing_worst"],
        ran.comparison["lift_if_missing_best"],
    ) == pytest.approx((10, 20))
    project.calls()
    broken.unlink()
    ran = project.sweep()
    assert (ran.code, ran.comparison["tasks"], len(project.calls())) == (0, 10, 1)


def test_an_agent_that_always_fails_gives_no_number(project):
    project.write_agent("exit 75")
    ran = project.sweep()
    assert (ran.code, ran.json["totals"]["errors"]) == (3, 20)
    assert (ran.comparison["regressions"], ran.comparison["lift"], ran.comparison["p"]) == (
        0,
        None,
        None,
    )
    assert "no task has a usable trial" in project.run("report", "out").out


def test_a_slow_agent_fails_at_its_limit(project):
    project.write_agent('[ $n = 4 -a -n "$(ls $SKILLTAX_SKILLS)" ] && sleep 60')
    ran = project.sweep("stack.timeout_sec=2")
    assert (ran.code, ran.comparison["regressions"]) == (0, 2)
    assert ran.comparison["coverage"]["treatment"]["limits"] == 1


def test_a_folder_as_the_control(project):
    write_skill(project.folder / "v1/lib", "numbers", body="fix 1\nfix 9\n")
    c = project.sweep("control=./v1/lib").comparison
    assert (c["control"], c["treatment"]) == ("v1/lib", f"{project.folder.name}/lib")
    assert (c["gains"], c["regressions"]) == (2, 2)


def test_a_commit_as_the_control(project):
    git = [need("git"), "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for step in (["init", "-q"], ["add", "lib"], ["commit", "-qm", "one"]):
        subprocess.run([*git, *step], check=True)
    same = project.sweep("control=git:HEAD", "report.margin=50")
    assert "same bytes" in same.json["summary"]
    assert (same.comparison["verdict"], len(project.calls())) == ("cannot tell", 10)
    write_skill(project.folder / "lib", "numbers", body="fix 1\n")
    c = project.sweep("control=git:HEAD~0").comparison
    assert (c["control"], c["gains"], c["regressions"]) == ("lib@HEAD~0", 1, 2)
    assert len(project.calls()) == 10


def test_a_narrow_sweep_says_that_stored_tasks_left_the_report(project):
    def said(ran):
        return any("leaves out 6 tasks" in warning for warning in ran.json["warnings"])

    assert not said(project.sweep())
    write_skill(project.folder / "other", "idle")
    assert not said(project.sweep("library=./other", "benchmark.sample=4"))
    assert said(project.run("report", "out", "--json"))
    project.calls()
    assert (said(project.sweep()), project.calls()) == (False, [])


def test_the_control_alone(project):
    report = project.sweep("library=none").json
    assert (report["comparisons"], report["baselines"][0]["rate"]) == ([], 50)


def test_a_library_around_the_study_and_the_answers_holds_neither(project):
    (project.folder / "SKILL.md").write_text("---\nname: here\ndescription: Here.\n---\nfix 1\n")
    log = project.log = project.folder.parent / f"{project.folder.name}.log"
    project.write_agent(f'find "$SKILLTAX_SKILLS" -name "*.yaml" -o -name "*.parquet" >> {log}')
    project.sweep("library=.")
    assert len(project.calls()) == 20
    project.sweep("library=.")
    assert project.calls() == []


def test_a_study_opens_after_it_was_zipped_and_moved(project):
    expected = project.sweep().comparison
    shutil.unpack_archive(shutil.make_archive("copy", "zip", "out"), "elsewhere")
    for name in ("out", "lib"):
        shutil.rmtree(name)
    assert project.run("report", "elsewhere", "--json").comparison == expected
    shutil.copy("elsewhere/trials.parquet", "rows.parquet")
    assert project.run("report", "rows.parquet", "--json").comparison["gains"] == 3


def test_planted_effects_are_recovered_and_marked_simulated(project):
    ran = project.simulate("benchmark.tasks=400", "stack.harmed=0.3", "exposure=full,placebo")
    full, placebo = ran.json["comparisons"]
    assert full["ci_low"] < -24 < full["ci_high"]
    assert (full["verdict"], placebo["verdict"]) == ("worse", "cannot tell")
    assert ran.json["simulated"]
    assert project.run("report", "out").out.startswith("Simulated.")


@pytest.mark.parametrize(
    ("through", "broken"),
    [("body", [0, 0, 1]), ("description", [0, 1, 1]), ("bulk", [1, 1, 1])],
)
def test_a_planted_effect_acts_through_its_channel(project, through, broken):
    effect = f"{{tasks:[task-0],before:1,after:0,skills:[numbers],through:{through}}}"
    ladder = "exposure=placebo,descriptions,full"
    ran = project.simulate("benchmark.tasks=1", f"stack.effects=[{effect}]", ladder)
    assert [c["regressions"] for c in ran.json["comparisons"]] == broken


def test_answers_saved_with_decimal_commas(project):
    project.write_agent("echo 2.5; exit")
    (project.folder / "t.csv").write_text("id;prompt;answer\nq1;Say 1;2,5\nq2;Say 2;25\n")
    assert project.sweep("benchmark.path=t.csv").comparison["retained"] == 1
    (project.folder / "t.csv").write_text("id;prompt;answer\nq1;Say 1;2,5\nq2;Say 2;2,500\n")
    assert project.sweep("benchmark.path=t.csv").refused("line 3", "decimal comma")
