"""The report in a terminal, as Markdown and as JSON."""

import json
from dataclasses import asdict, replace
from typing import Any

from skilltax.analysis.model import Comparison, Report
from skilltax.analysis.verdict_wording import summary
from skilltax.stats.lift import Lift
from skilltax.views import blocks
from skilltax.views.outline import outline

_SCALARS = {str, int, float, bool, type(None)}


def document(report: Report) -> dict[str, Any]:
    fields = {"summary": summary(report)} | asdict(replace(report, comparisons=[]))
    return fields | {"comparisons": list(map(_comparison_json, report.comparisons))}


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    """Flat, with the keys of `passes` beside the names."""
    lists = "regressed", "gained", "per_task", "task_scores", "confirmation", "mechanisms"
    row = asdict(replace(comparison, regressed=[], gained=[]))
    row |= {key: list(map(vars, getattr(comparison, key))) for key in lists[:2]}  # long, and flat
    passes = row.pop("passes") or dict.fromkeys(Lift.__dataclass_fields__)
    if comparison.passes is None and comparison.score is not None:
        passes |= {"tasks": comparison.score.tasks, "p": comparison.score.p}
    names = {key: row.pop(key) for key in ("stack", "benchmark", "control", "treatment")}
    for key in lists:
        row[key] = row[key] and [names | task for task in row[key]]
    return names | passes | row


def as_json(report: Report) -> str:
    return indented(document(report))


def indented(value: Any, margin: str = "\n") -> str:
    """What `json.dumps(value, indent=1)` gives.

    That gives up the C encoder, which a list of 100,000 tasks needs. So a list of flat objects
    is encoded with line breaks for separators, which cannot occur inside a string.
    """
    inner = margin + " "
    if isinstance(value, dict) and value and all(isinstance(key, str) for key in value):
        items = (f"{json.dumps(key)}: {indented(item, inner)}" for key, item in value.items())
        return f"{{{inner}{(',' + inner).join(items)}{margin}}}"
    if not isinstance(value, list) or not value:
        return json.dumps(value, indent=1, allow_nan=False).replace("\n", margin)
    if not all(map(_is_flat, value)):
        return f"[{inner}{(',' + inner).join(indented(item, inner) for item in value)}{margin}]"
    text = json.dumps(value, separators=(f",{inner} ", ": "), allow_nan=False)[2:-2]
    text = text.replace(f"}},{inner} {{", f"{inner}}},{inner}{{{inner} ")
    return f"[{inner}{{{inner} {text}{inner}}}{margin}]"


def _is_flat(value: Any) -> bool:
    return (
        isinstance(value, dict) and bool(value) and _SCALARS.issuperset(map(type, value.values()))
    )


def as_markdown(report: Report) -> str:
    return blocks.markdown(outline(report))
