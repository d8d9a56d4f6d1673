"""Choose the pair of trials that `diff` shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from skilltax.api.result import PathLike, Result
from skilltax.config.studies import named_study
from skilltax.core import InputError, suggest
from skilltax.study.current import PENDING
from skilltax.study.pairs import pair_of
from skilltax.study.store import Study
from skilltax.views.blocks import Block
from skilltax.views.side_by_side import SideBySide

_NAMES = ("stack", "benchmark", "control", "arm")


@dataclass(frozen=True, repr=False)
class DiffResult(Result):
    comparison: SideBySide
    full: bool

    def _document(self) -> dict[str, Any]:
        return self.comparison.document()

    def outline(self) -> Iterable[Block]:
        return self.comparison.blocks(self.full)


def diff(
    source: PathLike,
    task: str,
    *,
    arm: str | None = None,
    control: str | None = None,
    stack: str | None = None,
    benchmark: str | None = None,
    seed: int | None = None,
    full: bool = False,
) -> DiffResult:
    """Set a task's two runs side by side, and find where they part.

    Args:
        source: The study.
        task: The task's id.
        arm, control, stack, benchmark: Which comparison, where there are several.
        seed: By default, that of a pair that regressed, if there is one.
        full: Whether to show every message and result uncut.

    Raises:
        InputError: No pair fits, or several do.
    """
    wanted = dict(zip(_NAMES, (stack, benchmark, control, arm), strict=True))
    study = Study(named_study(source))
    stack, benchmark, control, treatment = _chosen(study, task, wanted)
    pair = pair_of(study, stack, benchmark, control, treatment, task, seed)
    if pair is None:
        raise InputError(
            f"{task} has no trial with seed {seed} in both {control} and {treatment}. "
            "Give another --seed, or leave it out."
        )
    return DiffResult(SideBySide(stack, benchmark, task, control, treatment, pair), full)


def _chosen(study: Study, task: str, wanted: dict[str, str | None]) -> tuple[str, ...]:
    """The one comparison that has this task and fits the options."""
    trials = study.current().filter(pl.col("status") != PENDING)
    ran = set(trials.filter(task=task).select("stack", "benchmark", "arm").iter_rows())
    if not ran:
        raise InputError(
            f"{study.folder} has no trial of a task '{task}'. {suggest(task, trials['task'])}"
        )
    asked = [(a.stack, a.benchmark, a.control, a.treatment) for a in study.manifest.comparisons]
    if base := wanted["control"]:
        if base not in (arms := {arm for _, _, arm in ran}):
            raise InputError(f"{task} has no trial in an arm '{base}'. {suggest(base, arms)}")
        asked = [(stack, benchmark, base, arm) for stack, benchmark, arm in ran if arm != base]
    found = sorted({(s, b, c, t) for s, b, c, t in asked if t and {(s, b, c), (s, b, t)} <= ran})
    if not found:
        raise InputError(
            f"{task} has no trials in both a control and a treatment. Finish the sweep, or name "
            "the arm to compare against with --control."
        )
    for index, name in enumerate(_NAMES):
        choices = {names[index] for names in found}
        if (value := wanted[name]) and value not in choices:
            raise InputError(f"{task} has no pair with --{name} {value}. {suggest(value, choices)}")
        found = [names for names in found if value in (None, "", names[index])]
    if len(found) > 1:
        columns = zip(_NAMES, map(set, zip(*found, strict=True)), strict=True)
        open_ = [f"--{name} ({', '.join(sorted(seen))})" for name, seen in columns if len(seen) > 1]
        raise InputError(
            f"{task} is in {len(found)} comparisons. Choose with {' and '.join(open_)}."
        )
    return found[0]
