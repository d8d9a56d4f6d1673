"""What a task file's `check` names: a script beside the file, or a shell command."""

import ast
import codecs
import re
import shlex
from dataclasses import replace
from pathlib import PurePosixPath

from skilltax.benchmarks.task_inputs import Inputs
from skilltax.core import File, InputError
from skilltax.formats.text import quoted
from skilltax.graders.check import CheckCommand

_RUNNERS = {".py": "python", ".js": "node", ".mjs": "node", ".rb": "ruby", ".pl": "perl"}
_FIRST_WORD = re.compile(r"""("[^"]+"|'[^']+'|\S+)(.*)""", re.DOTALL)
_SCRIPT_RUN = re.compile(r"(?:(?:python3?|pytest|bash|sh) +)?([\w./-]+\.(?:py|sh))(?!\S)")


def read_check(written: str, inputs: Inputs) -> tuple[CheckCommand, tuple[File, ...]]:
    """The check, and its script if it has one. Arguments may follow a script's name."""
    name, arguments = written, ""
    if not inputs.is_file(name) and (found := _FIRST_WORD.match(written)):
        name, arguments = found[1].strip("\"'"), found[2]
        if name.startswith("/") and not PurePosixPath(name).suffix:  # a program, like /bin/sh
            return CheckCommand(written), ()
    if not inputs.is_file(name):
        return CheckCommand(written), ()
    script = _cleaned(inputs.answer(name))
    command = shlex.quote(f"./{script.path}") + arguments
    suffix = PurePosixPath(script.path).suffix.lower()
    if suffix == ".py":
        _check_syntax(script)
    if suffix in _RUNNERS and not script.data.startswith(b"#!"):
        command = f"{_RUNNERS[suffix]} {command}"
    return CheckCommand(command, label=written), (script,)


def script_named(written: str) -> str | None:
    """The script that a check plainly starts, as in `python grade.py`."""
    found = _SCRIPT_RUN.match(written)
    return found[1] if found else None


def _cleaned(script: File) -> File:
    """A shell cannot run what Windows saved."""
    data = script.data
    if b"\0" not in data:
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return replace(script, data=data, executable=True)


def _check_syntax(script: File) -> None:
    """Python exits with 1 on such a script, which would read as every agent's failure."""
    try:
        ast.parse(script.data)
    except (SyntaxError, ValueError) as error:
        raise InputError(
            f"the check {quoted(script.path)} is not valid Python: {error}. Correct it."
        ) from None
