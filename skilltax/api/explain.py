"""The `explain` verb."""

import html
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from skilltax.analysis.model import Comparison, Explained, Report, Retested
from skilltax.analysis.verdict_wording import cause_of
from skilltax.api.investigate import choose_comparisons
from skilltax.api.report import save_report
from skilltax.api.result import PathLike, StudyResult
from skilltax.behaviour.mechanisms.labels import STAGE_ADVICE, Quote
from skilltax.config.restoring import tasks_as_run
from skilltax.config.studies import named_study
from skilltax.core import File, InputError, Task, limits
from skilltax.core.wording import NAMES_SHOWN, count, place, some
from skilltax.experiments.explain import Reader, Residual
from skilltax.formats.text import decode
from skilltax.study.explanations import Explanation, read_explanations, write_explanations
from skilltax.study.store import Study, open_for_writing
from skilltax.views import mechanisms
from skilltax.views.blocks import Block, Bullets, Heading, Paragraph

_FILE_BYTES = 8 * limits.MB
"""How much of a task's file is searched for a word."""

_UNCONFIRMED = "Change nothing for this task: `confirm` did not confirm the flip."

_Regression = tuple[Explanation, Explained]


@dataclass(frozen=True, repr=False)
class ExplainResult(StudyResult):
    report: Report
    regressions: list[_Regression]
    residuals: list[Residual]
    """The tasks that both arms fail."""
    warnings: list[str]

    def _document(self) -> dict[str, Any]:
        return {
            "summary": _summary(self.report, self.regressions),
            "simulated": self.report.simulated,
            "regressions": [self._row(*regression) for regression in self.regressions],
            "residuals": [asdict(r) | {"advice": STAGE_ADVICE[r.stage]} for r in self.residuals],
            "warnings": self.warnings,
        }

    def _row(self, e: Explanation, row: Explained) -> dict[str, Any]:
        advice = mechanisms.advice(e.mechanism, [(_comparison(self.report, e), row)])
        blamed = _blamed(self.report, e)
        return {
            **e.model_dump(exclude={"content"}),
            **asdict(row),
            "advice": _UNCONFIRMED if row.confirmed is False else advice,
            "culprits": blamed.culprits if blamed else None,
        }

    def outline(self) -> Iterator[Block]:
        return _outline(self.report, self.regressions, self.residuals, self.warnings)


def explain(source: PathLike, *overrides: str, arms: Sequence[str] = ()) -> ExplainResult:
    """Say why each regression happened, from its traces. No agent runs.

    Args:
        source: The study.
        overrides: Where the tasks are now, as in `benchmark.path=tasks.yaml`.
        arms: The treatments to explain. By default, all.

    Raises:
        InputError: The study has no such comparison.
    """
    with open_for_writing(named_study(source).absolute()) as study:
        asked = choose_comparisons(study, arms)
        tasks = _Tasks(study, overrides)
        reader = Reader(study, tasks.text)
        found = [explanation for c in asked for explanation in reader.regressions(c)]
        residuals = [residual for c in asked for residual in reader.residuals(c)]
        names = {c.names for c in asked}
        kept = [e for e in read_explanations(study.folder, study.manifest) if e.names not in names]
        write_explanations(study.folder, kept + found)
        report = save_report(study).report
    rows = {(*c.names, row.task): row for c in report.comparisons for row in c.mechanisms or ()}
    regressions = [(e, rows[*e.names, e.task]) for e in found]
    regressions.sort(key=lambda pair: not pair[1].confirmed)
    warnings = tasks.warnings
    osmosis = [e for e in found if e.mechanism == "osmosis"]
    if any(study.manifest.arm(e.stack, e.treatment).imported for e in osmosis):
        warnings.append(
            "Imported arms count as independently written unless their names mark them as "
            "versions or placebos. Check that they are."
        )
    return ExplainResult(study.folder, report, regressions, residuals, warnings)


class _Tasks:
    """The text of a study's tasks. A benchmark is loaded when it is first needed."""

    def __init__(self, study: Study, overrides: Sequence[str]) -> None:
        self._study, self._overrides = study, overrides
        self._loaded: dict[str, dict[str, Task]] = {}
        self.warnings: list[str] = []

    def text(self, benchmark: str, name: str) -> str | None:
        if benchmark not in self._loaded:
            self._loaded[benchmark] = self._load(benchmark)
        if (task := self._loaded[benchmark].get(name)) is None:
            warning = (
                f"Cannot find the tasks of {benchmark} as they ran, so their text comes from the "
                "traces, and echoes are less sure."
            )
            if self._study.manifest.benchmarks[benchmark].config:
                warning += " Run this where the sweep ran, or add benchmark.path=."
            self.warnings = list(dict.fromkeys([*self.warnings, warning]))
            return None
        return "\n".join([task.prompt, *(f"{f.path}\n{_text(f)}" for f in task.files)])

    def _load(self, benchmark: str) -> dict[str, Task]:
        try:
            return tasks_as_run(self._study, benchmark, self._overrides)
        except InputError:
            if self._overrides:
                raise
            return {}


def _text(file: File) -> str:
    """A workbook or a document is a zip of XML."""
    try:
        with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
            data = b""
            for name in archive.namelist():
                if re.search(r"(?:sharedStrings|sheet\d+|document|slide\d+)\.xml$", name):
                    data += archive.open(name).read(_FILE_BYTES - len(data))
        return html.unescape(re.sub(r"<[^<>]*>", " ", data.decode(errors="replace")))
    except Exception:  # not a zip, or one that is damaged or encrypted
        pass
    try:
        return decode(file.data[:_FILE_BYTES], file.path)
    except InputError:
        return file.data[:_FILE_BYTES].decode(errors="replace")


def _comparison(report: Report, e: Explanation) -> Comparison:
    return next(c for c in report.comparisons if c.names == e.names)


def _blamed(report: Report, e: Explanation) -> Retested | None:
    return mechanisms.blamed(_comparison(report, e), e.task)


def _cause(report: Report, e: Explanation) -> str:
    return cause_of(task) if (task := _blamed(report, e)) else ""


def _summary(report: Report, regressions: Sequence[_Regression]) -> str:
    tally = Counter(e.mechanism for e, _ in regressions).most_common()
    standings = Counter(mechanisms.STANDINGS[row.confirmed] for _, row in regressions)
    tested = ", ".join(f"{n:,} {name}" for name, n in standings.items())
    text = (
        f"{count(len(regressions), 'regression')} ({tested}): "
        f"{', '.join(f'{n:,} {mechanism}' for mechanism, n in tally)}."
        if regressions
        else "No task regressed in the sweep."
    )
    causes = Counter(_cause(report, e) for e, _ in regressions)
    if found := [f"{cause} ({n:,})" for cause, n in causes.most_common() if cause]:
        text += f" The cause, as `blame` found it: {some(found)}."
    if not any(c.passes and c.passes.tasks for c in report.comparisons):
        text = "No task has a pass or a fail in both arms, so there is no regression to explain."
    return f"Simulated. {text}" if report.simulated else text


def _outline(
    report: Report,
    regressions: Sequence[_Regression],
    residuals: Sequence[Residual],
    warnings: Sequence[str],
) -> Iterator[Block]:
    yield Paragraph(_summary(report, regressions), lead=True)
    if warnings:
        yield Heading("Warnings")
        yield Bullets(warnings)
    for e, row in regressions[:NAMES_SHOWN]:
        yield Heading(f"{_title(e)}: {e.mechanism}, {mechanisms.standing(row)}")
        blamed = [f"caused by {cause}, as `blame` found"] if (cause := _cause(report, e)) else []
        yield Bullets([*blamed, *map(_line, e.evidence)])
    if len(regressions) > NAMES_SHOWN:
        yield Paragraph(f"{len(regressions) - NAMES_SHOWN:,} more are in --json.")
    names = {e.names for e, _ in regressions}
    shown = [c for c in report.comparisons if c.names in names]
    yield from mechanisms.tables(shown, report.ladders)
    if residuals:
        yield Heading("Tasks that both arms fail")
        for stage, advice in STAGE_ADVICE.items():
            if alike := [residual for residual in residuals if residual.stage == stage]:
                yield Paragraph(f"{stage}: {len(alike):,}. {advice}")
                if stage != "unknown":
                    yield Bullets([f"{_title(r)}: {_line(r.evidence[0])}" for r in alike[:3]])


def _title(about: Explanation | Residual) -> str:
    where = place(about.stack, about.benchmark)
    return f"{about.task}, {about.treatment} against {about.control}{where}"


def _line(quote: Quote) -> str:
    step = "" if quote.step is None else f", step {quote.step}"
    return f"{quote.arm}{step}: {quote.note}" + (f': "{quote.text}"' if quote.text else "")
