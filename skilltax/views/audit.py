"""An audit as JSON, and as blocks for the terminal and for Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from skilltax.behaviour.alignment import Alignment
from skilltax.behaviour.patterns import PATTERNS
from skilltax.behaviour.phases import PHASES
from skilltax.core.wording import count, number
from skilltax.experiments.audit import Audit, Reading, mean, per_probe
from skilltax.views.blocks import Block, Bullets, Heading, Paragraph, Table

_ALWAYS = (
    "A skill that only prescribes a workflow shows recovery trivially: its steps are ones that the "
    "control lacks. Check that the recovered work is right.",
    "A brand-new skill has no history to judge by. Audit it again once its probes come from "
    "real use.",
)
_CHANGES = ("new", "dropped", "displaced")
_QUOTES = 4


def warnings_of(audit: Audit) -> list[str]:
    readings, found = audit.readings, list(audit.notes)
    if not readings:
        return found
    if audit.tallies["template-copy"].share is None:
        found.append(
            "Without the skill's text, surface-anchoring and template-copy are unknown. Name its "
            "folder as SKILL."
        )
    if untraced := sum(r.alignment is None for r in readings):
        found.append(
            f"No trace in {count(untraced, 'pair')}, so their phases, excess-planning and "
            "task-recovery are unknown. A command can write ATIF to SKILLTAX_TRACE."
        )
    if unread := sum(r.read is False for r in readings):
        found.append(f"The trace shows no skill being loaded in {unread} of {len(readings)} runs.")
    if not all(r.graded for r in readings):
        found.append(
            "Where a probe has no grade, completed means only that the run wrote the files that "
            "the goal names and left no failure standing."
        )
    return [*found, *_ALWAYS]


def document(audit: Audit) -> dict[str, Any]:
    verdict, reason = audit.verdict
    seen, floor = _divergences(audit)
    return {
        "skill": audit.skill,
        "verdict": verdict,
        "reason": reason,
        "probes": audit.probes,
        "patterns": {name: tally.share for name, tally in audit.tallies.items()},
        "floor": {name: mean(tally.floor) for name, tally in audit.tallies.items()},
        "exceeds_floor": {name: tally.exceeds for name, tally in audit.tallies.items()},
        "divergences": {"with_skill": seen, "floor": floor},
        "completion": dict(zip(("control", "with_skill"), audit.completion, strict=True)),
        "phases": [
            {"probe": r.probe, "seed": r.seed} | {k: getattr(r.alignment, k) for k in _CHANGES}
            for r in audit.readings
            if r.alignment
        ],
        "evidence": [
            {"probe": r.probe, "seed": r.seed, "pattern": name, "quotes": list(map(asdict, quotes))}
            for r in audit.readings
            for name in PATTERNS
            if (quotes := (r.found[name] or [])[:_QUOTES])
        ],
        "warnings": warnings_of(audit),
    }


def outline(audit: Audit, setting: str, *, whole: bool) -> Iterator[Block]:
    """The terminal leaves out what grows with the number of probes."""
    verdict, reason = audit.verdict
    yield Heading(f"Audit of {audit.skill}")
    yield Paragraph(f"Verdict: {verdict}. {reason}", lead=True)
    if audit.readings:
        without, using = audit.completion
        yield Paragraph(
            f"{count(audit.probes, 'probe')}; {setting}. Completed: {using:.0%} with the skill, "
            f"{without:.0%} without."
        )
        yield from _patterns(audit)
        yield from _phases(audit.readings)
        yield from _evidence(audit.readings, None if whole else 1)
        if whole:
            yield from _probes(audit.readings)
    if warnings := warnings_of(audit):
        yield Heading("Warnings")
        yield Bullets(warnings)


def _patterns(audit: Audit) -> Iterator[Block]:
    def of(shares: Sequence[float]) -> str:
        return f"{round(sum(shares), 2):g} of {len(shares)}" if shares else "unknown"

    above = {True: "yes", False: "no", None: "unknown"}
    yield Heading("Pattern distribution")
    yield Table(
        ("Pattern", "Probes with the skill", "Noise floor", "Above the floor"),
        [(name, of(t.seen), of(t.floor), above[t.exceeds]) for name, t in audit.tallies.items()],
    )
    seen, floor = ("unknown" if n is None else number(n, 1) for n in _divergences(audit))
    yield Heading("Noise floor")
    yield Paragraph(
        "The floor is what the same detector finds between two runs without the skill. "
        f"Divergences per pair: {seen} with the skill, {floor} at the floor."
    )


def _phases(readings: Sequence[Reading]) -> Iterator[Block]:
    pairs, floors = _alignments(readings)

    def changed(among: Sequence[tuple[str, Alignment]], change: str, phase: str) -> str:
        shares = per_probe((probe, phase in getattr(a, change)) for probe, a in among)
        return f"{round(sum(shares), 2):g}" if shares else "unknown"

    def actions(side: int, phase: str) -> str:
        counts = (
            (probe, sum(x.phase == phase and not x.skill for row in a.rows if (x := row[side])))
            for probe, a in pairs
        )
        return number(mean(per_probe(counts)), 1)

    yield Heading("Phase table")
    if not pairs:
        yield Paragraph("Unknown: no pair of runs has traces.")
        return
    yield Paragraph("Actions per run, then the probes on which the phase changed (and the floor).")
    rows = [
        [phase, actions(0, phase), actions(1, phase)]
        + [f"{changed(pairs, c, phase)} ({changed(floors, c, phase)})" for c in _CHANGES]
        for phase in PHASES
    ]
    yield Table(("Phase", "Without", "With", "New", "Dropped", "Displaced"), rows)


def _evidence(readings: Sequence[Reading], most: int | None) -> Iterator[Block]:
    for name in PATTERNS:
        items = [
            f'{r.probe} (seed {r.seed}), {quote.where}: "{quote.text}" ({quote.why})'
            for r in [r for r in readings if r.found[name]][:most]
            for quote in (r.found[name] or [])[:_QUOTES]
        ]
        if items:
            yield Heading(f"Evidence: {name}")
            yield Bullets(items)


def _probes(readings: Sequence[Reading]) -> Iterator[Block]:
    def row(r: Reading) -> list[str]:
        a = r.alignment
        changes = [", ".join(getattr(a, change)) if a else "unknown" for change in _CHANGES]
        first = a.reasons[a.first] if a and a.first is not None else ""
        return [r.probe, str(r.seed), *changes, first, ", ".join(p for p in PATTERNS if r.found[p])]

    yield Heading("Probes")
    header = "Probe", "Seed", "New", "Dropped", "Displaced", "First divergence", "Patterns"
    yield Table(header, list(map(row, readings)))


def _alignments(readings: Sequence[Reading]) -> list[list[tuple[str, Alignment]]]:
    """Those with the skill, and those of the floor."""
    return [
        [(r.probe, r.alignment) for r in readings if r.alignment],
        [(r.probe, r.floor_alignment) for r in readings if r.floor_alignment],
    ]


def _divergences(audit: Audit) -> list[float | None]:
    return [
        mean(per_probe((probe, a.divergences) for probe, a in among))
        for among in _alignments(audit.readings)
    ]
