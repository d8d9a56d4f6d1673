"""Tell a Harbor verifier that could not start from one that found the work wanting.

Test scripts write a reward of 0 whatever went wrong. The verifier is blamed only when no test ran
and its output says that its own tools were lacking.
"""

import re
from pathlib import Path

from skilltax.core import InputError, limits
from skilltax.formats.text import read_bytes
from skilltax.importers.formats import files

_TOOLS = r"(?:uvx?|pytest|py\.test|tox|bats|jest|vitest|mocha|npx|python[\d.]*|pip3?)"
_RAN = re.compile(
    r"test session starts|\b\d+ (?:passed|failed|passing|failing|errors? in)\b|^Ran \d+ test"
    r"|^(?:--- )?(?:PASS|FAIL)(?:ED)?\b|^(?:not )?ok \d|AssertionError",
    re.MULTILINE,
)
_LACKED = re.compile(
    rf"No module named '?(?:pytest\w*|pip)'?$|(?<![\w.-]){_TOOLS}: (?:command )?not found"
    rf"|/{_TOOLS}: No such file|Failed to spawn: .{_TOOLS}\b|unrecognized arguments: --ctrf"
    r"|/tests/test\.sh: (?:Permission denied|No such file|cannot execute|.*bad interpreter)"
)
_NOT_INSTALLED = re.compile(
    r"Failed to (?:download|fetch)|Could not resolve host|Temporary failure (?:in name|resolving)"
    r"|No matching distribution found for pytest|No space left on device|EAI_AGAIN"
)
_LAST_LINES = 8
"""A script may get over a failed download, so one counts only where the output ends."""


def why_it_could_not_start(trial: Path) -> str | None:
    """The line of the verifier's output that shows it."""
    places = [trial, *files.entries(trial / "steps")]
    return next(filter(None, (_evidence(place / "verifier") for place in places)), None)


def _evidence(folder: Path) -> str | None:
    printed = "\n".join(_text(folder / name) for name in ("test-stdout.txt", "test-stderr.txt"))
    if _RAN.search(printed):
        return None
    lines = [line.strip() for line in printed.splitlines() if line.strip()]
    found = [*filter(_LACKED.search, lines), *filter(_NOT_INSTALLED.search, lines[-_LAST_LINES:])]
    return found[0] if found else None


def _text(path: Path) -> str:
    try:
        return read_bytes(path, limits.STREAM_BYTES).decode(errors="replace")
    except InputError:
        return ""
