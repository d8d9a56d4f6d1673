"""The `trace` verb."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from skilltax.api.result import PathLike, Result
from skilltax.core import Outcome, Step, Usage
from skilltax.traces.atif import to_atif
from skilltax.traces.detect import read_transcript
from skilltax.views.blocks import Block, Lines, visible

_SHORT_LINES = 6
_SHORT_CHARS = 400
_LABEL_WIDTH = 13


@dataclass(frozen=True, repr=False)
class TraceResult(Result):
    format: str
    outcome: Outcome
    session: str
    full: bool

    def _document(self) -> dict[str, Any]:
        return _document(self.format, self.outcome)

    def outline(self) -> list[Block]:
        return [Lines(list(_view(self.format, self.outcome, self.full)))]

    def to_atif(self) -> dict[str, Any]:
        run = self.outcome.trace
        document = to_atif(run, agent=self.format, version="unknown", session=self.session)
        document["extra"]["outcome"] = _ending(self.outcome)
        return document


def trace(path: PathLike, *, full: bool = False) -> TraceResult:
    """Read one transcript of any harness. With `full`, its text is shown uncut.

    Raises:
        InputError: The file is no transcript that skilltax knows.
    """
    path = Path(path)
    form, outcome = read_transcript(path)
    return TraceResult(form, _as_recorded(path, outcome), path.stem, full)


def _as_recorded(path: Path, outcome: Outcome) -> Outcome:
    """A study knows what a transcript cannot, such as that the trial ran out of time."""
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    if folder.parent.parent.name != "trials":
        return outcome
    from skilltax.study.store import Study, is_study

    if not is_study(study := folder.parents[2]):
        return outcome
    rows = Study(study).trials.read(["status", "detail"]).filter(key=folder.name)
    for status, detail in rows.select("status", "detail").iter_rows():
        fault = outcome.fault if status == "error" else None
        outcome = replace(outcome, status=status, detail=detail or "", fault=fault)
    return outcome


def _ending(outcome: Outcome) -> dict[str, Any]:
    return {name: getattr(outcome, name) for name in ("status", "detail", "fault", "reply")}


def _document(form: str, outcome: Outcome) -> dict[str, Any]:
    run = outcome.trace
    return {
        "format": form,
        **_ending(outcome),
        "model": run.model,
        "tool_calls": len(run.tool_calls),
        **asdict(run.usage),
        "bodies_read": run.bodies_read,
        "searches": [asdict(search) for search in run.searches],
        "steps": [asdict(step) for step in run.steps],
    }


def _view(form: str, outcome: Outcome, full: bool) -> Iterator[str]:
    """The steps, then the totals, which a terminal leaves in sight."""
    run = outcome.trace
    for number, step in enumerate(run.steps, 1):
        yield f"{number}. {step.source}"
        for label, text in _parts(step):
            yield from _labelled(f"  {label}", text, full)
        yield ""
    cost, bodies = run.usage.cost_usd, run.bodies_read
    facts = [
        ("Format", form),
        ("Model", run.model or "unknown"),
        ("Status", f"{outcome.status}: {outcome.detail}" if outcome.detail else outcome.status),
        ("Tool calls", f"{len(run.tool_calls):,}"),
        ("Tokens", _tokens(run.usage)),
        ("Cost", "unknown" if cost is None else f"${cost:,.4f}"),
        ("Skills read", "unknown" if bodies is None else ", ".join(bodies) or "none"),
        *(("Search", f"{s.query} (failed)" if s.error else s.query) for s in run.searches),
        ("Reply", outcome.reply or "(none)"),
    ]
    for label, text in facts:
        yield from _labelled(label, text, full or label == "Skills read")


def _parts(step: Step) -> Iterator[tuple[str, str]]:
    if step.reasoning:
        yield "thinks", step.reasoning
    if step.message:
        yield "says", step.message
    for call in step.tool_calls:
        values = list(call.arguments.values())
        plain = len(values) == 1 and isinstance(values[0], str)
        shown = values[0] if plain else json.dumps(call.arguments, ensure_ascii=False)
        yield "calls", f"{call.name} {shown}"
        result = "(no result)" if call.result is None else call.result or "(no output)"
        yield "fails" if call.failed else "gets", result


def _tokens(usage: Usage) -> str:
    sent, made = (
        "unknown" if n is None else f"{n:,}" for n in (usage.input_tokens, usage.output_tokens)
    )
    cached = f" ({usage.cached_tokens:,} from the cache)" if usage.cached_tokens else ""
    return f"{sent} in{cached}, {made} out"


def _labelled(label: str, text: str, full: bool) -> Iterator[str]:
    """Every line is indented, so that an agent's text cannot pass for a step or a total."""
    text = text.replace("\r\n", "\n").strip("\n")
    kept = text if full else "\n".join(text[:_SHORT_CHARS].split("\n")[:_SHORT_LINES])
    lines = kept.split("\n")
    if len(kept) < len(text):
        lines.append(f"... {len(text) - len(kept):,} more characters (--full)")
    for number, line in enumerate(lines):
        yield f"{'' if number else label:{_LABEL_WIDTH}}{visible(line.expandtabs(4))}"
