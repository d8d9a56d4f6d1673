"""A table that sums each task's repeats, as rows that claim no more than it states."""

from dataclasses import replace

import polars as pl

from skilltax.core.limits import SWEEP_TRIALS
from skilltax.importers.columns import Columns

_VALUE = "#value"
_NAMES = ("stack", "model", "harness", "benchmark", "task", "arm")
_KEPT = (*_NAMES, "simulated")


def is_tally(found: Columns) -> bool:
    return "trials" in found and ("passes" in found or "score_sum" in found)


def untally(found: Columns) -> tuple[Columns, list[str]]:
    """Counts of passes give back each trial. A sum of scores gives only their mean."""
    total = "passes" if "passes" in found else "score_sum"
    sums = found.numbers(total, whole=total == "passes")
    trials = found.numbers("trials", whole=True)
    found.refuse(trials.is_null() & sums.is_not_null(), "trials", "Fill it in, or remove the row.")
    names = {ours: name for ours, name in found.theirs.items() if ours in _KEPT}
    cell = [name for ours, name in names.items() if ours in _NAMES]
    frame, count, value = found.table.frame, pl.col("#trials"), pl.col(_VALUE)
    frame = frame.with_columns(trials.alias("#trials"), sums.alias(_VALUE)).filter(count > 0)
    if total == "score_sum":
        frame = frame.with_columns((value / count).cast(pl.String).alias(_VALUE)).drop("#trials")
        warning = (
            f"{found.table.source} holds sums of scores, so each task's mean is read as one trial. "
            f"The {trials.sum():,} trials behind the means, and the noise among them, are not seen."
        )
        return Columns(replace(found.table, frame=frame), names | {"score": _VALUE}), [warning]
    found.refuse(sums > trials, "passes", "That is more than the trials. Correct the counts.")
    too_many = f"That brings the table over {SWEEP_TRIALS:,} trials. Split it."
    found.refuse(trials.cum_sum() > SWEEP_TRIALS, "trials", too_many)
    frame = frame.with_columns(pl.int_ranges(count).alias("#trials")).explode("#trials")
    frame = frame.with_columns(
        (count < value).cast(pl.String).alias(_VALUE),
        pl.int_range(pl.len()).over(cell).cast(pl.String).alias("#trials"),
    )
    theirs = names | {"passed": _VALUE, "seed": "#trials"}
    return Columns(replace(found.table, frame=frame), theirs), []
