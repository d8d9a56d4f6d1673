"""The table that a report is made from, whether it comes from a study or from a file."""

import re
from dataclasses import dataclass

import polars as pl

RESULT_SCHEMA = pl.Schema(
    {
        "stack": pl.String(),
        "benchmark": pl.String(),
        "task": pl.String(),
        "arm": pl.String(),
        "seed": pl.String(),
        "status": pl.String(),
        "passed": pl.Boolean(),
        "score": pl.Float64(),
        "tokens": pl.Int64(),
        "cost_usd": pl.Float64(),
        "duration_sec": pl.Float64(),
        "tool_calls": pl.Int64(),
        "finished": pl.Boolean(),
        "bodies_read": pl.List(pl.String()),
        "simulated": pl.Boolean(),
    }
)
"""One row a trial. `passed` is false at status `limit` unless the source says otherwise;
`passed` and `score` are null at `error` and `invalid`. `tokens` is input plus output.
`finished` means that the agent ran to its end, even if the row has no result. `bodies_read` is
null where it is unknown. `simulated` is true for a whole stack, and null where nothing says."""

CONTROL_NAME = re.compile(
    r"none|control|base(line)?|bare|raw|off|(no|without|wo)[ _-]?(skills?)?", re.IGNORECASE
)
"""What people call the arm without skills."""


@dataclass(frozen=True)
class Results:
    """A results table, as read."""

    trials: pl.DataFrame
    """In `RESULT_SCHEMA`."""
    warnings: tuple[str, ...] = ()
    named_tasks: bool = True
    """False when the rows were expanded from counts, so that their task ids mean nothing."""
    seeded: bool = False
    """The table states the seeds. Otherwise they only count its repeats."""

    @property
    def simulated(self) -> bool:
        """Whether any of its stacks is."""
        return self.trials["simulated"].any()
