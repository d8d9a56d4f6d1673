"""The Python API for notebooks. `docs/python.md` is the guide."""

import json
import os
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from skilltax.analysis.build import build_report, trials_of
from skilltax.analysis.comparison import is_simulated
from skilltax.analysis.model import Report
from skilltax.analysis.report_input import ReportInput, open_evidence
from skilltax.api.report import stored_settings
from skilltax.core import InputError
from skilltax.core.results import RESULT_SCHEMA
from skilltax.stats.pairs import complete, pair_tasks
from skilltax.views import report as views

_FRAME = "the frame"
_NAMES = ("stack", "benchmark", "control", "treatment")


def load(
    source: str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame,
    *,
    control: str | None = None,
    columns: Mapping[str, str] | None = None,
    interval: str | None = None,
    correction: str | None = None,
    family: int | None = None,
    alpha: float | None = None,
    margin: float | None = None,
) -> "Analysis":
    """Open a study, a results table, or a frame with a results table's columns.

    The options are those of `skilltax report`. Bad input raises `InputError`.
    """
    evidence = _open(source, control, columns or {})
    options = {
        "interval": interval,
        "correction": correction,
        "family": family,
        "alpha": alpha,
        "margin": margin,
    }
    given = {name: value for name, value in options.items() if value is not None}
    return Analysis(evidence, build_report(evidence, stored_settings(evidence, given)))


def _open(source: object, control: str | None, columns: Mapping[str, str]) -> ReportInput:
    if isinstance(source, str | os.PathLike):
        return open_evidence(os.fspath(source), control, columns)
    if not isinstance(source, pl.DataFrame | pl.LazyFrame):
        raise InputError(
            f"load takes one path or one Polars frame, and was given {_kind(source)}. Convert it "
            "with polars.DataFrame(rows), or join several frames with polars.concat(frames)."
        )
    frame = source.lazy().collect()
    with tempfile.TemporaryDirectory() as folder:  # so that one reader checks every table
        path = Path(folder, "frame.parquet")
        frame.drop(pl.selectors.object()).write_parquet(path)
        try:
            return open_evidence(str(path), control, columns).renamed(_FRAME)
        except InputError as error:
            raise InputError(str(error).replace(str(path), _FRAME)) from None


def _kind(value: object) -> str:
    """With its package, since pandas has a DataFrame too."""
    package = type(value).__module__.partition(".")[0]
    return f"{package}.{type(value).__name__}".removeprefix("builtins.")


class Analysis:
    """Made by `load`."""

    def __init__(self, evidence: ReportInput, report: Report) -> None:
        self._evidence, self._report = evidence, report

    @cached_property
    def report(self) -> dict[str, Any]:
        """What `skilltax report --json` prints."""
        return dict(json.loads(views.as_json(self._report)))

    @cached_property
    def trials(self) -> pl.DataFrame:
        """One row for each current trial."""
        trials = self._evidence.trials.filter(pl.col("status") != "pending")
        if self._evidence.manifest:
            stacks = trials.select("stack", "model").partition_by("stack", as_dict=True)
            marked = [s for (s,), rows in stacks.items() if is_simulated(self._evidence, s, rows)]
            trials = trials.with_columns(simulated=pl.col("stack").is_in(marked))
        return trials.select(name for name in RESULT_SCHEMA if name in trials.columns)

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """One row for each comparison, with the JSON's plain values as columns."""
        rows = self.report["comparisons"]
        nested = {
            key for row in rows for key, value in row.items() if isinstance(value, list | dict)
        }
        plain = [{key: value for key, value in row.items() if key not in nested} for row in rows]
        return pl.DataFrame(plain, infer_schema_length=None)

    @cached_property
    def tasks(self) -> pl.DataFrame:
        """One row for each paired task of each comparison: both arms' means and trial counts."""
        frames = []
        questions = {
            (q.stack, q.benchmark, q.control, q.treatment): q for q in self._evidence.questions
        }
        for c in self._report.comparisons if self._evidence.named_tasks else ():
            cell = self._evidence.trials.filter(stack=c.stack, benchmark=c.benchmark)
            pairs = pair_tasks(
                trials_of(questions[c.names], cell),
                c.control,
                c.treatment,
                "passed" if c.passes else "score",
            )
            frames.append(
                complete(pairs).select(
                    *(
                        pl.lit(value).alias(name)
                        for name, value in zip(_NAMES, c.names, strict=True)
                    ),
                    "task",
                    control_mean="control",
                    treatment_mean="treatment",
                    control_trials="control_n",
                    treatment_trials="treatment_n",
                    simulated=pl.lit(c.simulated),
                )
            )
        return pl.concat(frames) if frames else pl.DataFrame()

    def __repr__(self) -> str:
        return str(self.report["summary"])

    def _repr_markdown_(self) -> str:
        return views.as_markdown(self._report)
