"""The report as flat tables, with the keys and the values of its JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

from skilltax.analysis.model import Comparison, Report
from skilltax.analysis.paper.model import PaperFlips, PublishedFigures
from skilltax.stats.lift import Lift
from skilltax.study.explanations import MECHANISMS
from skilltax.views.mechanisms import STANDINGS

Record = dict[str, Any]

_LIBRARY = "skills", "description_chars", "body_chars", "exposure", "creator", "built_from"


def comparisons(report: Report) -> Iterator[Record]:
    for c in report.comparisons:
        if c.passes:
            own = _flat("", c.passes, Lift) | _judgement(c)
            library = {f"library.{key}": getattr(c.library, key, None) for key in _LIBRARY}
            yield _about(c, own | library)


def scores(report: Report) -> Iterator[Record]:
    """Beside passes, the adjusted p and the verdict are the lift's, and so are left out."""
    for c in report.comparisons:
        if c.score:
            judged = dict.fromkeys(_judgement(c)) if c.passes else _judgement(c)
            yield _about(c, {f"score.{key}": n for key, n in asdict(c.score).items()} | judged)


def pooled(report: Report) -> Iterator[Record]:
    for row in report.pooled:
        yield asdict(row) | {"simulated": _simulated(report, row.stacks)}


def steps(report: Report) -> Iterator[Record]:
    for group in (*report.ladders, *report.four_arms):
        about = {key: value for key, value in vars(group).items() if key != "steps"}
        for step in group.steps:
            if step.change is not None:
                yield about | asdict(step) | {"simulated": _simulated(report, [group.stack])}


def costs(report: Report) -> Iterator[Record]:
    """A simulated trial's time measures no agent, and is left out."""
    for c in report.comparisons:
        for cost, means in c.costs.items():
            # The means' own `control` and `treatment` would hide the names of the arms.
            own = {f"costs.{key}": value for key, value in asdict(means).items()}
            if means.tasks and not (c.simulated and cost == "duration_sec"):
                yield _about(c, {"cost": cost, **own, "per_net_gain": c.per_net_gain.get(cost)})


def grades(report: Report) -> Iterator[Record]:
    keys = "tasks", "control_rate", "treatment_rate", "gains", "regressions", "lift"
    for c in report.comparisons:
        if c.raw and c.passes:
            raw = {f"raw.{key}": value for key, value in asdict(c.raw).items()}
            yield _about(c, {key: getattr(c.passes, key) for key in keys} | raw)


def mechanisms(report: Report) -> Iterator[Record]:
    for c in report.comparisons:
        found = Counter((row.mechanism, row.confirmed) for row in c.mechanisms or ())
        for name in MECHANISMS:
            counts = {word: found[name, key] for key, word in STANDINGS.items()}
            if tasks := sum(counts.values()):
                yield _about(c, {"mechanism": name, "tasks": tasks, **counts})


def confirmation(report: Report) -> Iterator[Record]:
    return (_about(c, asdict(task)) for c in report.comparisons for task in c.confirmation or ())


def culprits(report: Report) -> Iterator[Record]:
    return (_about(c, asdict(skill)) for c in report.comparisons for skill in c.skills)


def triggers(report: Report) -> Iterator[Record]:
    return (_about(c, asdict(trigger)) for c in report.comparisons for trigger in c.triggers)


def published(report: Report) -> Iterator[Record]:
    seen = {(c.stack, c.benchmark, c.treatment): c.seen for c in report.comparisons}
    for row in report.published.rows if report.published else ():
        yield {
            "stack": row.stack,
            "benchmark": row.benchmark,
            "library": row.library,
            **_flat("paper.", row.paper, PublishedFigures),
            **_flat("customary.", row.customary, PaperFlips),
            **_flat("corrected.", row.corrected, PaperFlips),
            "seen": seen[row.stack, row.benchmark, row.library],
            "simulated": _simulated(report, [row.stack]),
        }


def _about(c: Comparison, figures: Record) -> Record:
    names = {key: getattr(c, key) for key in ("stack", "benchmark", "control", "treatment")}
    profile = c.pins.profile if c.pins else None
    return names | figures | {"pins.profile": profile, "seen": c.seen, "simulated": c.simulated}


def _judgement(c: Comparison) -> Record:
    keys = "p_adjusted", "verdict", "role", "repeats", "unpaired", "identical"
    return {key: getattr(c, key) for key in keys}


def _flat(prefix: str, part: object, kind: Any) -> Record:
    """A part that is None has the same keys, all unknown."""
    return {prefix + field.name: getattr(part, field.name, None) for field in fields(kind)}


def _simulated(report: Report, stacks: Sequence[str]) -> bool:
    return any(c.simulated for c in report.comparisons if c.stack in stacks)
