"""How far the grades can be trusted: a second grader's view, and a judge's repeatability."""

import polars as pl

from skilltax.analysis.model import Judging, RawGrades
from skilltax.analysis.report_input import Question
from skilltax.stats.lift import measure
from skilltax.stats.pairs import complete, pair_tasks
from skilltax.study.manifest import Manifest


def raw_grades(
    question: Question, trials: pl.DataFrame, pairs: pl.DataFrame, manifest: Manifest
) -> RawGrades | None:
    """On the trials that have the fuller verdict, so that only the grader differs."""
    assert question.treatment is not None
    if trials["raw"].filter(trials["finished"]).is_null().all():
        return None
    known = pl.col("passed").is_not_null()
    trials = trials.with_columns(raw=pl.when(known).then(pl.coalesce("raw", "passed")))
    raw_pairs = pair_tasks(trials, question.control, question.treatment, "raw")
    lift = measure(raw_pairs)
    change = (pl.col("treatment") - pl.col("control")).sign()
    both = complete(raw_pairs).select("task", raw=change)
    both = both.join(complete(pairs).select("task", fuller=change), on="task").sort("task")
    vanished = both.filter(pl.col("raw") != pl.col("fuller"))
    kinds = trials.filter(pl.col("raw") != pl.col("passed"))["artifact"].fill_null("other")
    return RawGrades(
        names=manifest.benchmarks[question.benchmark].verdicts
        or ("the customary grader", "the fuller one"),
        control_rate=lift.control_rate,
        treatment_rate=lift.treatment_rate,
        gains=lift.gains,
        regressions=lift.regressions,
        lift=lift.lift,
        vanished_gains=vanished.filter(pl.col("raw") > 0)["task"].to_list(),
        vanished_regressions=vanished.filter(pl.col("raw") < 0)["task"].to_list(),
        artifacts=dict(sorted(kinds.value_counts().iter_rows())),
    )


def judging(question: Question, trials: pl.DataFrame, manifest: Manifest) -> Judging | None:
    judge = manifest.benchmarks[question.benchmark].judge
    if judge is None or manifest.stacks[question.stack].simulated:
        return None
    repeats = trials["repeated"].drop_nulls()
    return Judging(judge, asked_twice=len(repeats), agreed=int(repeats.sum()))
