"""The study's ledger: every attempt at a trial, however it ended.

A trial's latest attempt is its row in `trials`. The table `attempts` has the rest: those that a
retry replaced, and those that never ended, with what they had spent when they were last heard of.
"""

import time
from collections.abc import Collection, Mapping

import polars as pl

from skilltax.core.prices import Price
from skilltax.study.current import PENDING, cost_by_stack
from skilltax.study.schema import ATTEMPTS, GRADES, TRIALS
from skilltax.study.store import Study, StudyWriter

LOST = "lost"
"""The status of an attempt that began and never ended: it was killed, or its node was."""

SHARED = [name for name in ATTEMPTS if name in TRIALS and name != "time"]
"""The columns that both tables have."""
SPENDING = [name for name in SHARED if name != "detail"]


def as_attempt(row: Mapping[str, object]) -> dict[str, object]:
    """Return a trial's row as an attempt's. A later row for the same attempt replaces it."""
    return {name: row.get(name) for name in SHARED} | {"started": row["time"], "time": time.time()}


def keep_attempts(study: StudyWriter, keys: Collection[str]) -> None:
    """Enter the stored attempts at these trials in `attempts`, before new ones replace them."""
    rows = study.trials.read(SHARED).filter(pl.col("key").is_in(list(keys)))
    ran = rows.filter(pl.col("status") != PENDING)
    study.attempts.append([as_attempt(row) for row in ran.iter_rows(named=True)])


def retire(study: StudyWriter, keys: Collection[str], why: str) -> None:
    """Take stored trials out of every report, so that they run again. Their attempts are kept."""
    if not keys:
        return
    keep_attempts(study, keys)
    now, wanted = time.time(), pl.col("key").is_in(list(keys))
    grades = study.grades.read(["failed"]).filter(wanted).select("key", "grading")
    void = dict.fromkeys(GRADES) | {"failed": True, "detail": why, "time": now}
    study.grades.append([void | row for row in grades.iter_rows(named=True)])
    names = ["stack", "benchmark", "task", "arm", "seed", "stream", "simulated"]
    rows = study.trials.read([*names, "stack_digest", "task_digest", "arm_digest"]).filter(wanted)
    blank = {"status": PENDING, "detail": why, "reply": ""}
    study.trials.append(
        # A borrowed trial's time comes from another machine's clock.
        [row | blank | {"time": max(now, row["time"] + 1e-3)} for row in rows.iter_rows(named=True)]
    )


def paid_attempts(
    study: Study, stored: pl.DataFrame | None = None, prices: Mapping[str, Price] | None = None
) -> pl.LazyFrame:
    """Return a row for each attempt that this study paid for, with `tokens` and `cost_usd`.

    `stored` is its table of trials, if that has been read. `prices` adds the user's own prices
    for more stacks, by digest. `replaced` marks an attempt that is not its trial's latest.
    """
    stored = study.trials.read(SPENDING) if stored is None else stored
    latest = stored.lazy().select(*SPENDING, started="time").filter(pl.col("status") != PENDING)
    rows = latest.with_columns(replaced=False)
    earlier = study.attempts.read(SPENDING).select(*SPENDING, "started")
    if not earlier.is_empty():
        others = earlier.lazy().join(latest, ["key", "started"], "anti")
        rows = pl.concat([rows, others.with_columns(replaced=True)])
    if imports := study.manifest.imports:
        rows = rows.filter(~pl.col("stack_digest").is_in(list(imports.setups)))
    if not (borrowed := study.borrowed.read(["key"])).is_empty():
        rows = rows.join(borrowed.lazy().rename({"time": "started"}), ["key", "started"], "anti")
    known = {stack.digest: stack.price for stack in study.manifest.stacks.values() if stack.price}
    for benchmark in study.manifest.benchmarks.values():
        known |= benchmark.judge_prices
    return rows.with_columns(
        tokens=pl.col("input_tokens") + pl.col("output_tokens"),
        cost_usd=cost_by_stack(known | dict(prices or {})),
    )
