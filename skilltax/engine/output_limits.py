"""Hold any harness's outcome to the limits, before it leaves its worker."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from skilltax.core import File, Outcome, ToolCall, Trace, limits
from skilltax.sandbox.disk import TempFull
from skilltax.sandbox.monitored import MonitoredSandbox
from skilltax.sandbox.workspace import PAST_LIMITS, not_stored

T = TypeVar("T")

_KEPT = 1 * limits.MB
"""Of a text that is past its limit."""
_NAME_BYTES = 255
_GAP = "\n[cut]\n"


def apply_output_limits(outcome: Outcome, sandbox: MonitoredSandbox) -> Outcome:
    """Whatever is cut or dropped is named in the detail."""
    notes = list(sandbox.left_out)
    outcome = replace(outcome, layout=sandbox.layout)
    stream_mb = limits.STREAM_BYTES // limits.MB
    if len(outcome.reply) > limits.STREAM_BYTES:
        status = "limit" if outcome.status == "graded" else outcome.status
        outcome = replace(outcome, reply=outcome.reply[:_KEPT], status=status)
        notes.append(f"The reply was over {stream_mb} MB.")
    if len(outcome.transcript) > limits.TRANSCRIPT_BYTES:
        outcome = replace(outcome, transcript=outcome.transcript[:_KEPT])
        notes.append(f"The transcript was over {limits.TRANSCRIPT_BYTES // limits.MB} MB: cut.")
    if sum(_lengths(outcome.trace)) > limits.STREAM_BYTES:
        outcome = replace(outcome, trace=_trimmed(outcome.trace))
        notes.append(f"The trace was over {stream_mb} MB: its longest texts are cut.")
    kept, dropped = _fitting(outcome.outputs)
    if dropped:
        outcome = replace(outcome, outputs=kept)
        notes.append(not_stored(PAST_LIMITS, dropped))
    if sandbox.disk_was_full:  # the agent may have failed for that alone
        return replace(outcome, status="error", detail=str(TempFull()), fault="fatal")
    if notes or len(outcome.detail) > _KEPT:
        return replace(outcome, detail=" ".join([outcome.detail[:_KEPT], *notes]).strip())
    return outcome


def _trimmed(trace: Trace) -> Trace:
    """Every step stays. The longest texts lose their middles, until the whole fits."""
    lengths, room = list(_lengths(trace)), limits.STREAM_BYTES
    most = bisect_right(range(room), room, key=lambda cap: sum(min(n, cap) for n in lengths)) - 1
    half = max(0, most - len(_GAP)) // 2

    def cut(text: T) -> T | str:
        if not isinstance(text, str) or len(text) <= most:
            return text
        return (text[:half] + _GAP + text[len(text) - half :])[:most]

    def cut_call(call: ToolCall) -> ToolCall:
        arguments = {name: cut(value) for name, value in call.arguments.items()}
        return replace(call, arguments=arguments, result=cut(call.result))

    steps = (
        replace(
            step,
            message=cut(step.message),
            reasoning=cut(step.reasoning),
            tool_calls=tuple(map(cut_call, step.tool_calls)),
        )
        for step in trace.steps
    )
    return replace(trace, steps=tuple(steps))


def _lengths(trace: Trace) -> Iterator[int]:
    for step in trace.steps:
        yield from (len(step.message or ""), len(step.reasoning or ""))
        for call in step.tool_calls:
            yield len(call.result or "")
            yield from (len(value) for value in call.arguments.values() if isinstance(value, str))


def _fitting(outputs: tuple[File, ...]) -> tuple[tuple[File, ...], list[str]]:
    kept: list[File] = []
    dropped, room = [], limits.OUTPUT_BYTES
    for file in outputs:
        if len(kept) < limits.OUTPUT_FILES and len(file.data) <= room and _storable(file.path):
            kept.append(file)
            room -= len(file.data)
        else:
            dropped.append(file.path)
    return tuple(kept), dropped


def _storable(path: str) -> bool:
    """A path that the study's disk refuses would stop every run of the sweep at this trial."""
    name = os.fsencode(path)
    longest = max(map(len, name.split(b"/")))
    return len(name) <= limits.OUTPUT_PATH_BYTES and longest <= _NAME_BYTES and b"\0" not in name
