"""What `lint` finds in a library, as JSON and as blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from skilltax.analysis.findings import CHARS_PER_TOKEN
from skilltax.core.wording import UNKNOWN, count
from skilltax.harnesses.skill_losses import Loss
from skilltax.skills import content
from skilltax.skills.survey import Surveyed
from skilltax.views.blocks import Block, Bullets, Heading, Paragraph, Table

_QUOTED_CHARS = 160


@dataclass(frozen=True)
class Linted:
    """Only the faults are known of a skill that cannot be read."""

    path: str
    faults: list[str]
    name: str | None = None
    resident_tokens: int | None = None
    body_tokens: int | None = None
    grounding: str | None = None
    verification: str | None = None
    reminder: str | None = None


@dataclass(frozen=True)
class Overlap:
    skills: tuple[str, str]
    overlap: float


@dataclass(frozen=True)
class Lint:
    skills: list[Linted]
    harnesses: Mapping[str, Sequence[Loss] | None]
    """None for a harness that does not say what it loses."""
    overlaps: list[Overlap]
    warnings: Sequence[str]
    left_out: Mapping[str, str]
    """Why each other folder with a SKILL.md is not among the skills."""

    @property
    def faults(self) -> int:
        return sum(len(skill.faults) for skill in self.skills)

    @property
    def resident_tokens(self) -> int | None:
        known = [s.resident_tokens for s in self.skills if s.resident_tokens is not None]
        return sum(known) if known else None

    @property
    def ok(self) -> bool:
        return not self.faults and not self.count("drop")

    def count(self, kind: str) -> int:
        return sum(loss.kind == kind for found in self.harnesses.values() for loss in found or ())

    def document(self) -> dict[str, Any]:
        totals = {"faults": self.faults, "drops": self.count("drop")}
        tokens = {"resident_tokens": self.resident_tokens, "chars_per_token": CHARS_PER_TOKEN}
        return {"ok": self.ok, **totals, **tokens, **asdict(self)}


def lint(
    found: Sequence[Surveyed],
    harnesses: Mapping[str, Sequence[Loss] | None],
    warnings: Sequence[str],
    left_out: Mapping[str, str],
) -> Lint:
    return Lint(list(map(_linted, found)), harnesses, _overlaps(found), warnings, left_out)


def outline(report: Lint) -> Iterator[Block]:
    counts = {"fault": report.faults, "drop": report.count("drop"), "cut": report.count("cut")}
    counts["overlap"] = len(report.overlaps)
    tally = ", ".join(count(n, noun) for noun, n in counts.items())
    yield Paragraph(f"{count(len(report.skills), 'skill')}: {tally}.", lead=True)
    if report.faults:
        yield Heading("Faults")
        yield Bullets([f"{s.path}: {fault}" for s in report.skills for fault in s.faults])
    if report.left_out:
        yield Heading("Not counted")
        yield Bullets([f"{path}: {reason}." for path, reason in report.left_out.items()])
    yield Heading("What each harness would drop or cut")
    yield Table(("Harness", "Would", "Skill", "Detail"), list(_loss_rows(report)))
    if report.overlaps:
        yield Heading("Overlapping descriptions")
        yield Bullets([f"{' and '.join(o.skills)}: {o.overlap:.0%}" for o in report.overlaps])
        yield Paragraph("That is the share of words in common. Merge the two, or narrow one.")
    yield from _content(report)
    if report.warnings:
        yield Heading("Warnings")
        yield Bullets(report.warnings)


def _linted(entry: Surveyed) -> Linted:
    if (skill := entry.skill) is None:
        return Linted(entry.place, entry.faults)
    resident, body = (round(len(t) / CHARS_PER_TOKEN) for t in (skill.description, skill.body))
    evidence = content.grounding(skill), content.verification(skill), content.reminder(skill)
    return Linted(entry.place, entry.faults, skill.name, resident, body, *evidence)


def _overlaps(found: Sequence[Surveyed]) -> list[Overlap]:
    """Each skill with its closest, so that many like skills give a short list."""
    terms = {e.place: content.terms(e.skill.description) for e in found if e.skill}
    pairs = set()
    for place, own in terms.items():
        scores = ((content.shared(own, t), other) for other, t in terms.items() if other != place)
        score, closest = max(scores, default=(0.0, place))
        if score >= content.OVERLAPPING:
            pairs.add(Overlap((min(place, closest), max(place, closest)), round(score, 3)))
    return sorted(pairs, key=lambda pair: (-pair.overlap, pair.skills))


def _loss_rows(report: Lint) -> Iterator[tuple[str, ...]]:
    for name, losses in report.harnesses.items():
        if losses is None:
            yield name, UNKNOWN, "", "its plugin does not say"
        elif not losses:
            yield name, "keep", "all that were read", ""
        for loss in losses or ():
            yield name, loss.kind, loss.skill or "the list", loss.reason


def _content(report: Lint) -> Iterator[Block]:
    if report.resident_tokens is None:
        return
    yield Heading("Cost and content")
    header = ("Skill", "Resident tokens", "Body tokens", "Grounding", "Verification")
    yield Table(header, [_content_row(skill) for skill in report.skills])
    yield Paragraph(
        f"The descriptions add about {report.resident_tokens:,} tokens to every request: an "
        f"estimate, at {CHARS_PER_TOKEN} characters a token, without the harness's own wrapping. "
        "Grounding (which input to take) and verification (a check of the output) are found by "
        "rules of thumb."
    )
    if evidence := [line for skill in report.skills for line in _evidence(skill)]:
        yield Heading("Evidence")
        yield Bullets(evidence)


def _content_row(skill: Linted) -> tuple[str, ...]:
    if skill.name is None:
        return skill.path, *[UNKNOWN] * 4
    grounding = "found" if skill.grounding else "none found"
    check = "executable" if skill.verification else "words only" if skill.reminder else "none found"
    return skill.path, f"{skill.resident_tokens:,}", f"{skill.body_tokens:,}", grounding, check


def _evidence(skill: Linted) -> Iterator[str]:
    lines = {"grounding": skill.grounding, "verification": skill.verification or skill.reminder}
    for kind, line in lines.items():
        if line:
            more = "..." if len(line) > _QUOTED_CHARS else ""
            yield f"{skill.path}, {kind}: {line[:_QUOTED_CHARS]}{more}"
