"""How an entry of a task file is graded."""

import re
from pathlib import PurePosixPath

from skilltax.benchmarks.task_inputs import Inputs, workspace_path
from skilltax.benchmarks.task_scripts import read_check
from skilltax.benchmarks.task_values import Fields, required, text, texts, whole
from skilltax.benchmarks.tolerance import read_tolerance
from skilltax.core import File, InputError, Rubric
from skilltax.formats.documents import parse_json
from skilltax.formats.number import parse_expected
from skilltax.formats.text import quoted
from skilltax.graders.check import check_rubric
from skilltax.graders.judge import judge_rubric
from skilltax.workbook.rubric import workbook_rubric

WAYS = {
    "answer": ("tolerance",),
    "check": ("hidden",),
    "workbook": ("range", "output"),
    "expectations": ("expected_output",),
    "grader": ("spec", "hidden"),
}
"""Each key that grades a task, and the keys that go with it."""
DETAILS = tuple(dict.fromkeys(key for keys in WAYS.values() for key in keys))
_TOGETHER = {"check", "expectations"}


def with_defaults(entry: Fields, defaults: Fields) -> dict[str, object]:
    """The entry's own way of grading wins, and a default that does not go with it is dropped."""
    own = {key: value for key, value in entry.items() if value is not None}
    ways = _ways(own)
    ways |= {way for way in _ways(defaults) if not ways or {way, *ways} <= _TOGETHER}
    fitting = {*ways, *(key for way in ways for key in WAYS[way])}
    unfit = {*WAYS, *DETAILS} - fitting
    return {key: value for key, value in defaults.items() if key not in unfit} | own


def read_rubric(entry: Fields, inputs: Inputs, tolerance: float | None) -> Rubric:
    """`tolerance` is for an answer that states none."""
    ways = _ways(entry)
    if not ways:
        raise InputError(
            "answer is missing or empty. Write one (in YAML, quote 'null'), or grade the "
            "task by check, workbook or expectations."
        )
    if len(ways) > 1 and ways != _TOGETHER:
        raise InputError(
            f"it has both {' and '.join(sorted(ways))}. Keep one: only check and expectations "
            "go together."
        )
    for key in DETAILS:
        owners = [way for way in WAYS if key in WAYS[way]]
        if entry.get(key) and ways.isdisjoint(owners):
            raise InputError(f"{key} has no effect without {' or '.join(owners)}. Remove it.")
    if "answer" in ways:
        return _answer(entry, tolerance)
    if "workbook" in ways:
        return _workbook(entry, inputs)
    if "grader" in ways:
        return Rubric(required(entry, "grader"), _spec(entry), _hidden(entry, inputs))
    if "expectations" not in ways:
        return _check(entry, inputs)
    check = _check(entry, inputs) if "check" in ways else None
    expectations = texts(entry, "expectations", whole)
    if not expectations:
        raise InputError("expectations is empty. Write a sentence for the judge to check.")
    return judge_rubric(expectations, text(entry, "expected_output"), check)


def output_path(entry: Fields) -> str:
    """Where the agent of a workbook task saves its work."""
    return workspace_path(text(entry, "output") or "output.xlsx", "output")


def _ways(entry: Fields) -> set[str]:
    return {way for way in WAYS if entry.get(way)}


def _answer(entry: Fields, default_tolerance: float | None) -> Rubric:
    answer, written = required(entry, "answer"), text(entry, "tolerance")
    tolerance = read_tolerance(written, "tolerance") if written else None
    if tolerance and re.search(r"\d", answer) and parse_expected(answer) is None:
        raise InputError(
            f"a tolerance needs a plain number, and the answer is {quoted(answer)}. "
            "Write it like 1234.5, or remove the tolerance."
        )
    if tolerance is None and default_tolerance is not None:
        tolerance = float(default_tolerance)
    return Rubric("answer", {"answer": answer, "tolerance": tolerance})


def _workbook(entry: Fields, inputs: Inputs) -> Rubric:
    name = required(entry, "workbook")
    if PurePosixPath(name).suffix.lower() not in (".xlsx", ".xlsm"):
        raise InputError(f"workbook is {quoted(name)}. Name the finished .xlsx file.")
    if not (position := ",".join(texts(entry, "range", whole))):
        raise InputError("range is missing. Name the cells to compare, as in Sheet1!B2:B20.")
    return workbook_rubric([(output_path(entry), inputs.answer(name).data)], position, precise=True)


def _check(entry: Fields, inputs: Inputs) -> Rubric:
    files = {file.path: file for file in _hidden(entry, inputs)}
    checks = []
    for written in texts(entry, "check", whole):
        check, scripts = read_check(written, inputs)
        checks.append(check)
        files.update((script.path, script) for script in scripts)
    if not checks:
        raise InputError("check is empty. Name a script, or write a command.")
    return check_rubric(checks, [files[path] for path in sorted(files)])


def _hidden(entry: Fields, inputs: Inputs) -> tuple[File, ...]:
    """A list of names, or a mapping from each path in the workspace to its source."""
    if isinstance(places := entry.get("hidden"), dict):
        named = {workspace_path(place, "hidden"): required(places, place) for place in places}
        return inputs.hidden((name, place) for place, name in named.items())
    return inputs.hidden((name, None) for name in texts(entry, "hidden", inputs.split))


def _spec(entry: Fields) -> Fields:
    spec = entry.get("spec") or {}
    spec = parse_json(spec, "spec") if isinstance(spec, str) and spec.startswith("{") else spec
    if not isinstance(spec, dict):
        raise InputError("spec is not a mapping. Write 'name: value' on each line.")
    return dict(spec)
