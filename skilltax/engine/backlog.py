"""What a study still owes: trials to run, and trials to grade."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from skilltax.core import TaskSet
from skilltax.engine.grading import Work
from skilltax.engine.trials import Trial
from skilltax.study.current import PENDING
from skilltax.study.store import Study

STANDING = ("status", "fault", "conditions")
"""The columns that say whether a stored trial is to run again."""


@dataclass
class Backlog:
    to_run: list[Trial] = field(default_factory=list)
    """Distinct trials. A control is here once however many arms use it."""
    cached: int = 0
    retried: set[str] = field(default_factory=set)
    """The keys of those that have a stored attempt."""
    outdated: list[Trial] = field(default_factory=list)
    """Those that are stored, but ran under other conditions."""
    witnesses: dict[str, Trial] = field(default_factory=dict)
    """By the digest of a stack, a stored trial that it finished."""

    @property
    def total(self) -> int:
        return self.cached + len(self.to_run)

    def extend(self, other: "Backlog") -> None:
        self.to_run += other.to_run
        self.cached += other.cached
        self.retried |= other.retried
        self.outdated += other.outdated
        self.witnesses |= other.witnesses

    def line(self, study: Path) -> str:
        trials = f"{self.total:,} trial{'' if self.total == 1 else 's'}"
        return f"Study {study}: {trials}, {self.cached:,} stored, {len(self.to_run):,} to run."


def backlog_of(
    study: Study, trials: Iterable[Trial], retry: Collection[str] = ("error",)
) -> Backlog:
    """A stored trial runs again if its status is in `retry`, or its conditions have changed."""
    return backlog_from(study.trials.read(STANDING), trials, retry)


def backlog_from(
    stored: pl.DataFrame, trials: Iterable[Trial], retry: Collection[str] = ("error",)
) -> Backlog:
    """`stored` has the columns `STANDING` of at least those of the trials that the study has."""
    distinct: dict[str, Trial] = {}
    for trial in trials:
        distinct.setdefault(trial.key, trial)
    stored = stored.filter(pl.col("key").is_in(list(distinct)), pl.col("status") != PENDING)
    rows = {key: rest for key, *rest in stored.select("key", *STANDING).iter_rows()}
    backlog, crashed = Backlog(), list[Trial]()
    for key, trial in distinct.items():
        if key not in rows:
            backlog.to_run.append(trial)
            continue
        status, fault, conditions = rows[key]
        if conditions and trial.conditions not in (None, conditions):
            backlog.outdated.append(trial)
            backlog.to_run.append(trial)
        elif status in retry:
            backlog.retried.add(key)
            (crashed if fault == "crash" else backlog.to_run).append(trial)
        else:
            backlog.cached += 1
            if status == "graded":
                backlog.witnesses.setdefault(trial.stack.digest, trial)
    backlog.to_run += crashed  # last, or they would stop this run as they stopped the one before
    return backlog


def to_grade(study: Study, benchmarks: Sequence[TaskSet], *, again: bool = False) -> list[Work]:
    """The current trials on these benchmarks that lack a grade by today's rubric, or all of them.

    Those of other sweeps are among them, or a new answer would leave them without a grade.
    """
    tasks = {(each.name, task.id): task for each in benchmarks for task in each.tasks}
    rows = study.current().filter("finished" if again else "owed")
    if rows.is_empty():
        return []
    rows = rows.unique(["key", "benchmark"], maintain_order=True).join(
        study.trials.read(["reply", "simulated", "stored_files"]), on="key", maintain_order="left"
    )
    columns = rows.select("key", "benchmark", "task", "reply", "simulated", "stored_files")
    return [
        Work(key, benchmark, tasks[benchmark, task], *rest)
        for key, benchmark, task, *rest in columns.iter_rows()
        if (benchmark, task) in tasks
    ]
