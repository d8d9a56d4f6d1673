"""Keep answers out of an agent's reach, and notice when it got to them without a sandbox."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skilltax.core import InputError, Outcome, limits
from skilltax.engine.trials import Stack, Trial
from skilltax.formats.text import read_text

_TEXT_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson")
_TELLING_KEY = re.compile(r"""\b(id|answer|expected_output|ground_truth)["']?\s*:""", re.IGNORECASE)
_DENIED = re.compile(r"denied|permission|approv|block|reject|no such file|not exist", re.IGNORECASE)
_LINE_LABEL = re.compile(r"^\s*(?:/\S*?[:-])?(?:(?:Line )?\d+(?:[:|\t→-]))?\s*")
"""What `grep -n`, `cat -n` and agents' file tools put before a line."""


@dataclass(frozen=True)
class Answers:
    """Files and folders that hold answers: task files, graders, and the study itself."""

    paths: tuple[Path, ...] = ()

    def check(self, stack: Stack) -> None:
        """Refuse a sandbox that would show them."""
        if stack.sandbox_kind in (None, "none"):
            return
        for path in self.paths:
            if stack.sandbox.exposes(path):
                raise InputError(
                    f"{path} holds answers, and the agent could read it in the sandbox. Move it "
                    "out of the system folders and of those in sandbox.read_only."
                )

    def screened(self, trial: Trial, outcome: Outcome) -> Outcome:
        """The outcome, made `invalid` if its record shows that the agent reached an answer."""
        if trial.stack.sandbox_kind != "none" or outcome.status in ("error", "invalid"):
            return outcome
        if path := self._named(outcome) or self._quoted(trial, outcome):
            return replace(
                outcome, status="invalid", detail=f"The agent reached the answers in {path}."
            )
        return outcome

    def _named(self, outcome: Outcome) -> Path | None:
        for call in outcome.trace.tool_calls:
            if call.failed and _DENIED.search(call.result or "denied"):
                continue
            text = json.dumps(dict(call.arguments), ensure_ascii=False, default=str)
            for path, pattern in self._patterns.items():
                if pattern.search(text):
                    return path
        return None

    def _quoted(self, trial: Trial, outcome: Outcome) -> Path | None:
        """Two lines that only a task file has, or the one line that holds this whole task."""
        seen = {
            _LINE_LABEL.sub("", line).strip()
            for text in _texts(outcome)
            for line in text.splitlines()
        }
        task = trial.task
        for path, lines in self._lines.items():
            given = [
                task.prompt.encode(errors="replace"),
                *(file.data for file in (*task.files, *trial.arm.stored)),
            ]
            found = [
                line
                for line in seen & lines
                if not any(line.encode(errors="replace") in text for text in given)
            ]
            if len(found) > 1 or any(
                task.id in line and task.prompt[:20] in line for line in found
            ):
                return path
        return None

    @cached_property
    def _patterns(self) -> dict[Path, re.Pattern[str]]:
        forms = {path: {path.absolute(), path.resolve()} for path in self.paths}
        return {path: re.compile("|".join(map(_mention, forms[path]))) for path in forms}

    @cached_property
    def _lines(self) -> dict[Path, frozenset[str]]:
        lines = {}
        for path in self.paths:
            with suppress(InputError):  # a folder or a workbook has no lines
                text = read_text(path, limits.TASK_FILE_BYTES).splitlines()
                table = path.suffix.lower() in _TEXT_TABLES
                telling = (line for line in text if table or _TELLING_KEY.search(line))
                lines[path] = frozenset(_LINE_LABEL.sub("", line).strip() for line in telling) - {
                    ""
                }
        return lines


def _mention(path: Path) -> str:
    """A path in full. For a file, also its folder and later its bare name, as after `cd`."""
    end = r"(?![\w.-])"
    whole = re.escape(str(path)) + end
    if path.is_dir():
        return whole
    folder = rf"{re.escape(str(path.parent))}/?(?![\w./-])"
    return rf"{whole}|{folder}.{{0,200}}?(?<![\w./-]){re.escape(path.name)}{end}"


def _texts(outcome: Outcome) -> Iterator[str]:
    yield outcome.reply
    yield outcome.transcript.decode(errors="replace")
    yield from (call.result or "" for call in outcome.trace.tool_calls)
