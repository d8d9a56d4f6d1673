"""What earlier trials say about those that a sweep has yet to run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from skilltax.engine.budget import Ledger
from skilltax.engine.grading import Grading
from skilltax.engine.sweep import Cell
from skilltax.engine.trials import Stack, Trial
from skilltax.study.current import cost_at
from skilltax.study.schema import SWEEP
from skilltax.study.store import Study

_MEASURES = ("tokens", "cost_usd", "duration_sec")
_COLUMNS = [
    "stream", "status", "stack_digest", "task_digest", "arm_digest", "input_tokens",
    "output_tokens", "cached_tokens", "cache_write_tokens", "cost_usd", "duration_sec",
    "other_models",
]  # fmt: skip


@dataclass(frozen=True)
class Estimate:
    """For the trials yet to run, without a judge's. None is unknown."""

    tokens: int | None
    cost_usd: float | None
    wall_sec: float | None
    earlier_trials: int
    basis: str


class History:
    """The usable sweep trials of some studies, whatever their seed or age."""

    def __init__(self, studies: Sequence[Study]) -> None:
        self._trials = (
            pl.concat(study.trials.read(_COLUMNS) for study in studies)
            .filter(pl.col("stream") == SWEEP, pl.col("status").is_in(["graded", "limit"]))
            .unique("key", keep="first", maintain_order=True)
        )
        # A grade belongs to one run of a trial, and two studies may each have run it.
        self._grades = pl.concat(
            study.grades.read(["passed", "score"])
            .drop("time")
            .join(study.trials.read(["status"]).select("key", "time"), on="key")
            for study in studies
        ).unique(["key", "time", "grading"])

    def costs(self, stack: Stack) -> pl.DataFrame:
        """The stack's trials, at today's price."""
        tokens = pl.col("input_tokens") + pl.col("output_tokens")
        rows = self._trials.filter(pl.col("stack_digest") == stack.digest)
        return rows.with_columns(tokens=tokens, cost_usd=cost_at(stack.pin.price))

    def results(self, cell: Cell, grading: Grading) -> pl.DataFrame:
        """The cell's trials by today's rubrics: `task`, `arm` (a digest), `passed` and `score`."""
        tasks = pl.DataFrame(
            [(t.id, t.digest, grading.digest(t.rubric)) for t in cell.benchmark.tasks],
            dict.fromkeys(("task", "task_digest", "grading"), pl.String),
            orient="row",
        )
        return (
            self._trials.filter(pl.col("stack_digest") == cell.stack.digest)
            .join(tasks, on="task_digest")
            .join(self._grades, on=["key", "time", "grading"], how="left")
            .select(
                "task",
                "score",
                arm="arm_digest",
                passed=pl.when(pl.col("status") == "limit").then(False).otherwise("passed"),
            )
        )


def estimate(history: History, cell: Cell, to_run: Sequence[Trial], per_provider: int) -> Estimate:
    """Each arm at the mean of the nearest trials: its own, the benchmark's, or the stack's."""
    if not to_run:
        return Estimate(0, 0.0, 0.0, 0, "nothing is left to run")
    every = history.costs(cell.stack)
    if every.is_empty():
        return Estimate(None, None, None, 0, "this stack has no earlier trials")
    here = every.filter(pl.col("task_digest").is_in({t.digest for t in cell.benchmark.tasks}))
    totals: dict[str, list[float | None]] = defaultdict(list)
    used, guessed = set[str](), False
    for arm, trials in Counter(trial.arm.digest for trial in to_run).items():
        own = here.filter(pl.col("arm_digest") == arm)
        rows = next(rows for rows in (own, here, every) if not rows.is_empty())
        used.update(rows["key"])
        guessed |= own.is_empty()
        for measure, mean in rows.select(_MEASURES).mean().row(0, named=True).items():
            totals[measure].append(None if mean is None else mean * trials)
    tokens, cost, work = (_sum(totals[measure]) for measure in _MEASURES)
    basis = f"the mean of {len(used):,} earlier trial{'s' * (len(used) != 1)} of this stack"
    if here.is_empty():
        basis += " on other tasks"
    elif guessed:
        basis += "; an arm that has none is priced like the others, and a library may cost more"
    lanes = min(cell.stack.concurrency, len(to_run))
    lanes = min(lanes, per_provider) if cell.stack.pin.provider else lanes
    wall = None if work is None else work / lanes
    return Estimate(None if tokens is None else round(tokens), cost, wall, len(used), basis)


def overall(cells: Sequence[Cell], parts: Sequence[Estimate], per_provider: int) -> Estimate:
    """Stacks run side by side, as far as a provider that they share allows."""
    busy: dict[tuple[str, str], float] = defaultdict(float)
    for cell, part in zip(cells, parts, strict=True):
        stack, wall = cell.stack, part.wall_sec or 0
        busy["stack", stack.name] += wall
        if stack.pin.provider:
            busy["provider", stack.pin.provider] += wall * min(stack.concurrency / per_provider, 1)
    tokens = _sum([part.tokens for part in parts])
    earlier = sum(part.earlier_trials for part in parts)
    blind = dict.fromkeys(
        cell.stack.name for cell, part in zip(cells, parts, strict=True) if part.wall_sec is None
    )
    basis = "earlier trials of each stack"
    if len(parts) == 1:
        basis = parts[0].basis
    elif blind:
        basis = f"there are no earlier trials of {', '.join(blind)}"
    return Estimate(
        tokens=None if tokens is None else round(tokens),
        cost_usd=_sum([part.cost_usd for part in parts]),
        wall_sec=None if blind else max(busy.values()),
        earlier_trials=earlier,
        basis=basis,
    )


@dataclass(frozen=True)
class Allowance:
    """One cap of the budget."""

    name: str
    cap: float
    spent: float | None
    """By the whole study. Borrowed trials are free."""
    expected: float | None
    """In all, once the sweep has run."""
    fits: bool | None


class Priced(Protocol):
    @property
    def tokens(self) -> int | None: ...

    @property
    def cost_usd(self) -> float | None: ...


def against(ledger: Ledger, to_run: int, more: Sequence[Priced]) -> Iterator[Allowance]:
    figures = {
        "usd": (ledger.known("usd"), _sum([m.cost_usd for m in more])),
        "tokens": (ledger.known("tokens"), _sum([m.tokens for m in more])),
        "trials": (ledger.trials, to_run),
    }
    for name, (spent, owed) in figures.items():
        if (cap := getattr(ledger.budget, name)) is not None:
            total = _sum([spent, owed])
            fits = True if not to_run else None if total is None else total <= cap
            yield Allowance(name, cap, spent, total, fits)


def _sum(amounts: Sequence[float | None]) -> float | None:
    return None if None in amounts else sum(amount or 0 for amount in amounts)
