"""A table of results, joined onto trials that came without them."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from skilltax.core import InputError
from skilltax.formats.text import quoted
from skilltax.importers.batches import whole_numbers
from skilltax.importers.table import read_for_study

_RESULT = ("passed", "score", "simulated")


class Grades:
    def __init__(self, path: Path, columns: Mapping[str, str], arm: str | None) -> None:
        self.path = path
        self.results = read_for_study(path, columns, arm)

    def onto(self, trials: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
        """The `key` and the result of the trials that have a row, and warnings.

        `trials` has its source's own seeds. They matter only where a task was repeated.
        """
        rows = self.results.trials
        cell = [n for n in ("stack", "benchmark") if rows[n].n_unique() > 1] + ["task", "arm"]
        seed = whole_numbers(pl.col("seed")) if self.results.seeded else pl.lit(None, pl.Int64)
        # A real grade does not make a simulated trial real.
        rows = rows.with_columns(simulated=pl.when("simulated").then(True))
        rows = rows.select(*cell, *_RESULT, seed=seed, alone=pl.len().over(cell) == 1)
        trials = trials.select(*cell, "key", "seed", alone=pl.len().over(cell) == 1)
        single = trials.filter("alone").join(rows.filter("alone"), on=cell)
        repeated = trials.join(single, on="key", how="anti").join(rows, on=cell, how="semi")
        unsure = repeated.filter(
            pl.col("seed").is_null()
            | pl.struct(*cell, "seed").is_duplicated()
            | (not self.results.seeded)
        )
        if unsure.height:
            raise InputError(
                f"{self.path}: {_named(unsure)} has several runs or rows, and nothing says which "
                "belong together. Give the table a seed column, and number the transcripts to "
                "match, as in r1.jsonl and r2.jsonl."
            )
        seeded = repeated.join(rows, on=[*cell, "seed"])
        graded = pl.concat(part.select("key", *_RESULT) for part in (single, seeded))
        if graded.is_empty():
            raise InputError(
                f"No row of {self.path} matches a trial. Its first is {_named(rows)}, and the "
                f"first trial is {_named(trials)}. Make the names and the seeds agree."
            )
        warnings = list(self.results.warnings) if self.results.seeded else []
        if spare := rows.height - graded.height:
            warnings.append(f"{self.path}: rows that match no trial, and are left out: {spare:,}.")
        return graded, warnings


def _named(rows: pl.DataFrame) -> str:
    return f"task {quoted(rows['task'][0])} in arm {quoted(rows['arm'][0])}"
