"""Weighted sums of several arms' means, with the task as the unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from skilltax.stats import intervals
from skilltax.stats.pairs import MIN_TASKS, Floats


@dataclass(frozen=True)
class ContrastEstimate:
    """In points for passes, and otherwise in the score's own unit. None under 8 tasks."""

    tasks: int
    change: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


def shared_means(trials: pl.DataFrame, arms: Sequence[str], column: str) -> dict[str, Floats]:
    """Each arm's mean on each task, over the tasks that all of them have."""
    means = (
        trials.filter(pl.col("arm").is_in(arms), pl.col(column).is_not_null())
        .group_by("task", "arm")
        .agg(mean=pl.col(column).cast(pl.Float64).mean())
        .filter(pl.len().over("task") == len(arms))
        .sort("task")
    )
    return {arm: means.filter(pl.col("arm") == arm)["mean"].to_numpy() for arm in arms}


def contrast(
    means: Mapping[str, Floats], weights: Mapping[str, int], alpha: float, *, passes: bool
) -> ContrastEstimate:
    """Contrasts over the same `means` add up exactly as their weights do."""
    values = np.sum([weight * means[arm] for arm, weight in weights.items()], axis=0)
    return estimate(
        values, alpha, reach=sum(w for w in weights.values() if w > 0) if passes else None
    )


def estimate(values: Floats, alpha: float, reach: int | None) -> ContrastEstimate:
    """The mean of per-task values, with a t interval. Shares of passes lie within `reach` of 0."""
    if len(values) < MIN_TASKS:
        return ContrastEstimate(len(values))
    mean, flat = float(values.mean()), intervals.all_equal(values)
    if reach is None:
        return ContrastEstimate(
            len(values), mean, *(() if flat else intervals.student(values, alpha))
        )
    if flat:
        low, high = (reach * end for end in intervals.binomial(mean / reach, len(values), alpha))
    else:
        low, high = intervals.student(values, alpha)
    return ContrastEstimate(len(values), 100 * mean, 100 * max(low, -reach), 100 * min(high, reach))
