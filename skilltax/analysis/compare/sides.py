"""The two sides of a comparison, and which of their lifts belong together."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from skilltax.analysis.report_input import Question, ReportInput
from skilltax.core import InputError, suggest
from skilltax.core.places import expanded
from skilltax.study.store import is_study, study_path


@dataclass(frozen=True)
class MeasuredLift:
    """One treatment against its control, in one source."""

    evidence: ReportInput
    question: Question
    treatment: str

    @cached_property
    def trials(self) -> pl.DataFrame:
        q = self.question
        trials = self.evidence.trials.filter(
            pl.col("arm").is_in([q.control, self.treatment]), stack=q.stack, benchmark=q.benchmark
        )
        return trials if q.seeds is None else trials.filter(pl.col("seed").is_in(q.seeds))

    @property
    def imported(self) -> bool:
        """Whether another tool ran it, so that much of what it ran on is unrecorded."""
        manifest = self.evidence.manifest
        return manifest is None or not manifest.stacks[self.question.stack].config

    @property
    def pins(self) -> dict[str, tuple[str, str]] | None:
        """For each task, the digests of its content and of its grading."""
        manifest = self.evidence.manifest
        return manifest.benchmarks[self.question.benchmark].tasks if manifest else None

    def digest(self, arm: str) -> str | None:
        manifest = self.evidence.manifest
        if manifest is None or self.imported:
            return None
        return manifest.arm(self.question.stack, arm).digest


def split_source(text: str) -> tuple[str, str]:
    """`SOURCE:NARROWING` as its two parts. A path, a stack and an arm may all hold colons."""
    ends = [len(text), *(i for i in reversed(range(1, len(text))) if text[i] == ":")]
    for end in ends:
        path = expanded(text[:end])
        if path.is_file() or is_study(path) or is_study(study_path(text[:end])):
            return text[:end], text[end + 1 :]
    return text[: ends[-1]], text[ends[-1] + 1 :]


def stacks_of(evidence: ReportInput) -> list[str]:
    """In the order in which they were first run, or appear in the table."""
    return list(dict.fromkeys(q.stack for q in evidence.questions))


def side(evidence: ReportInput, narrowing: str) -> list[MeasuredLift]:
    """The lifts of one stack. `narrowing` is empty, `STACK`, `STACK:ARM` or `ARM`."""
    source, stacks = evidence.source, stacks_of(evidence)
    if not evidence.named_tasks:
        raise InputError(
            f"{source} holds counts, which cannot be paired by task. Give one row per trial, or "
            "one per skill and model with its lift."
        )
    every = [MeasuredLift(evidence, q, q.treatment) for q in evidence.questions if q.treatment]
    named = [name for name in stacks if f"{narrowing}:".startswith(f"{name}:")]
    stack = max(named, key=len, default="")
    arm = narrowing.removeprefix(stack).removeprefix(":")
    if arm and not stack and arm not in (arms := {each.treatment for each in every}):
        hint = suggest(arm, [*stacks, *arms])
        raise InputError(f"{source} has no stack or treatment '{arm}'. {hint}")
    if not stack and len(stacks) > 1:
        example = ":".join(filter(None, [source, stacks[0], arm]))
        raise InputError(
            f"{source} holds {len(stacks)} stacks. Name one, as in {example}. {suggest('', stacks)}"
        )
    lifts = [each for each in every if each.question.stack == stack or not stack]
    if not lifts:
        raise InputError(f"{source} has only a control {stack}".rstrip() + ". Run a library too.")
    if chosen := [each for each in lifts if each.treatment == arm or not arm]:
        return chosen
    hint = suggest(arm, {each.treatment for each in lifts})
    raise InputError(f"{source} has no treatment '{arm}' on {stack or stacks[0]}. {hint}")


def matched(
    before: list[MeasuredLift], after: list[MeasuredLift]
) -> tuple[list[tuple[MeasuredLift, MeasuredLift]], list[MeasuredLift]]:
    """The lifts that belong together, and those left over.

    Arms match by name, then by bytes, and then where each side has only one.
    """
    sides = before, after
    one_benchmark = all(len({m.question.benchmark for m in each}) == 1 for each in sides)
    one_arm = all(len({m.treatment for m in each}) == 1 for each in sides)
    rules: list[Callable[[MeasuredLift], Hashable]] = [
        lambda m: (m.question.control, m.treatment),
        lambda m: m.treatment,
        lambda m: m.digest(m.treatment),
        lambda m: one_arm or None,
    ]
    left, right = dict(enumerate(before)), dict(enumerate(after))
    pairs = {}
    for rule in rules:
        waiting: dict[Hashable, list[int]] = {}
        for index, each in right.items():
            waiting.setdefault((one_benchmark or each.question.benchmark, rule(each)), []).append(
                index
            )
        for index, each in list(left.items()):
            partners = waiting.get((one_benchmark or each.question.benchmark, rule(each)))
            if partners and rule(each) is not None:
                pairs[index] = left.pop(index), right.pop(partners.pop(0))
    if not pairs:
        held = [
            ", ".join(f"{m.treatment} on {m.question.benchmark}" for m in each[:10])
            for each in sides
        ]
        raise InputError(
            f"No lift is on both sides: one has {held[0]}, and the other {held[1]}. To pair two "
            "arms of one benchmark, name them, as in SOURCE:STACK:ARM."
        )
    return [pairs[index] for index in sorted(pairs)], [*left.values(), *right.values()]
