"""What a study still owes: trials to run, and trials to grade."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from skilltax.records import TaskSet, Usage
from skilltax.running.grading import Work
from skilltax.running.trials import Trial
from skilltax.study.store import Study

_COSTS = (
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "cost_usd",
    "cache_write_tokens",
    "other_models",
)
SPENDING = ("status", *_COSTS)


@dataclass
class Backlog:
    to_run: list[Trial] = field(default_factory=list)
    """Distinct trials. A control is here once however many arms use it."""
    spent: list[tuple[str, Usage]] = field(default_factory=list)
    """The stack and usage of each stored trial."""
    elsewhere: Sequence[tuple[str, Usage]] = ()
    """The same for other trials that the budget covers, such as those that built a library."""

    @property
    def cached(self) -> int:
        return len(self.spent)

    @property
    def total(self) -> int:
        return self.cached + len(self.to_run)

    def line(self, study: Path) -> str:
        trials = f"{self.total:,} trial{'' if self.total == 1 else 's'}"
        return f"Study {study}: {trials}, {self.cached:,} stored, {len(self.to_run):,} to run."


def backlog_of(
    study: Study, trials: Iterable[Trial], retry: Collection[str] = ("error",)
) -> Backlog:
    """A stored trial whose status is in `retry` runs again."""
    return backlog_from(study.trials.read(SPENDING), trials, retry)


def backlog_from(
    stored: pl.DataFrame, trials: Iterable[Trial], retry: Collection[str] = ("error",)
) -> Backlog:
    """`stored` has the columns `SPENDING` of at least those of the trials that the study has."""
    distinct: dict[str, Trial] = {}
    for trial in trials:
        distinct.setdefault(trial.key, trial)
    stored = stored.filter(~pl.col("status").is_in(list(retry)))
    stored = stored.filter(pl.col("key").is_in(list(distinct)))
    usages = {key: usage for key, *usage in stored.select("key", *_COSTS).iter_rows()}
    backlog = Backlog()
    for trial in distinct.values():
        if trial.key in usages:
            *figures, written, other_models = usages[trial.key]
            usage = Usage(*figures)
            if (price := trial.stack.pin.price) and not other_models:
                usage = replace(usage, cost_usd=price.cost_usd(usage, written or 0))
            backlog.spent.append((trial.stack.name, usage))
        else:
            backlog.to_run.append(trial)
    return backlog


def spent_on(study: Study, keys: Collection[str]) -> list[tuple[str, Usage]]:
    """The stack and usage of those of these trials that ran to an end."""
    if not keys:
        return []
    rows = study.trials.read(["stack", "status", *_COSTS])
    rows = rows.filter(pl.col("key").is_in(list(keys)), pl.col("status") != "error")
    return [(stack, Usage(*rest)) for stack, *rest in rows.select("stack", *_COSTS[:4]).iter_rows()]


def to_grade(study: Study, benchmarks: Sequence[TaskSet], *, again: bool = False) -> list[Work]:
    """The current trials on these benchmarks that lack a grade by today's rubric, or all of them.

    Those of other sweeps are among them, or a new answer would leave them without a grade.
    """
    tasks = {(each.name, task.id): task for each in benchmarks for task in each.tasks}
    rows = study.current().filter("finished" if again else "owed")
    if rows.is_empty():
        return []
    rows = rows.unique(["key", "benchmark"], maintain_order=True).join(
        study.trials.read(["reply", "simulated"]), on="key", maintain_order="left"
    )
    columns = rows.select("key", "benchmark", "task", "reply", "simulated")
    return [
        Work(key, benchmark, tasks[benchmark, task], reply, simulated)
        for key, benchmark, task, reply, simulated in columns.iter_rows()
        if (benchmark, task) in tasks
    ]
