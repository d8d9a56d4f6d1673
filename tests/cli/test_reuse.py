import shutil

import polars as pl

from skilltax.study.store import open_for_writing


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def lend(project):
    project.write_agent("echo made > made.txt")
    assert project.sweep("library=none", "study=main").code == 0
    project.calls()
    return project.folder / "outputs/main"


def test_a_locked_study_lends_its_control_free_and_is_unchanged(project):
    lender = lend(project)
    with open_for_writing(lender):
        before = contents(lender)
        planned = project.run("plan", *project.BASE, "reuse=main", "--json").json
        ran = project.sweep("reuse=main", "budget.trials=10")
        assert contents(lender) == before
    assert (planned["trials"], planned["cached"], planned["borrowed"]) == (20, 10, 10)
    assert (ran.code, len(project.calls()), ran.comparison["gains"]) == (0, 10, 3)
    assert "Borrowed 10" in ran.err
    assert "Grading" not in ran.err
    assert set(project.trials("outputs/main")["time"]) < set(project.trials()["time"])

    shutil.rmtree(lender)
    assert len(list(project.folder.glob("out/trials/*/*/outputs/made.txt"))) == 20
    assert project.sweep("seed=0,1", "budget.trials=30").code == 0


def test_old_and_unusable_trials_run_again(project):
    path = lend(project) / "trials.parquet"
    task = pl.col("task")
    pl.read_parquet(path).with_columns(
        time=pl.col("time") - task.is_in(["t0", "t1", "t2"]) * 8 * 86_400,
        status=task.replace_strict({"t8": "error", "t9": "invalid"}, default="graded"),
    ).write_parquet(path)
    ran = project.sweep("reuse=main")
    assert "Borrowed 5 from outputs/main; 3 too old" in ran.err
    assert len(project.calls()) == 15
    ran = project.sweep("reuse=main,./out", "study=next", "reuse_max_age_days=null")
    assert (ran.code, project.calls()) == (0, [])


def test_a_borrowed_trial_replaces_a_later_error_and_is_graded_by_new_answers(project):
    project.write_agent(f"[ -e {project.folder}/down ] && exit 1")
    project.sweep("study=main")
    (project.folder / "down").touch()
    assert project.sweep().code == 3
    project.calls()
    project.write_tasks(10, answer=lambda n: n + 100)
    ran = project.sweep("reuse=main")
    assert (ran.code, project.calls(), ran.comparison["residual"]) == (0, [], 10)


def test_a_missing_study_is_refused(project):
    assert project.sweep("reuse=nowhere").refused("reuse=nowhere")
    assert not (project.folder / "out").exists()
