"""Another tool's scores and failures, in skilltax's terms."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from skilltax.core import Grade, Outcome
from skilltax.core.imported import ImportedTrial

_DETAIL_CHARS, _WARNING_CHARS = 1000, 160


def error(detail: str) -> Outcome:
    return Outcome(status="error", detail=detail[:_DETAIL_CHARS])


def from_score(score: float | None) -> Grade | None:
    """Only full marks pass. Outside 0 to 1 there is no telling what full marks are."""
    if score is None:
        return None
    return Grade(score == 1 if 0 <= score <= 1 else None, score)


def settled(
    ending: Outcome, run: Outcome, grade: Grade | None
) -> tuple[Outcome, Grade | None, tuple[str, ...]]:
    """The run with its ending, the grade that counts, and warnings.

    After a fault a poor grade says nothing of the agent, but a pass is still a pass.
    """
    run = replace(run, status=ending.status, detail=ending.detail, fault=ending.fault)
    if ending.status != "error":
        return run, grade, ()
    words = " ".join(ending.detail.split())[:_WARNING_CHARS]
    cause = "".join(filter(str.isprintable, words))
    if grade and grade.passed:
        run = replace(run, status="graded", detail="", fault=None)
        return run, grade, (f"A pass is kept although the run ended in an error: {cause}",)
    if grade and grade.score is not None:
        return run, None, (f"A score of {grade.score:g} is really an error: {cause}",)
    return run, None, (f"A trial is an error, not a failure: {cause}",)


def noted(trials: Iterable[ImportedTrial], notes: Iterable[str]) -> Iterator[ImportedTrial]:
    """The trials, with warnings about them all on the first."""
    waiting = tuple(notes)
    for trial in trials:
        yield replace(trial, warnings=waiting + trial.warnings)
        waiting = ()
