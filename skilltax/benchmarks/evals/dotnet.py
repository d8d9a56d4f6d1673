"""The eval.yaml of dotnet's skill-validator: a list of scenarios."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skilltax.benchmarks.evals.case import EvalCase, Fixture, or_unfit
from skilltax.benchmarks.evals.fields import (
    flag_of,
    list_of,
    mapping_of,
    prompt_of,
    text_of,
    texts_of,
)
from skilltax.benchmarks.evals.typed import sorted_out, tool_use
from skilltax.core import InputError

_UNAPPLIED = ("timeout", "max_turns", "max_tokens")


def read(top: Mapping[str, Any], path: Path, skill: Path) -> list[EvalCase]:
    entries = [mapping_of(entry, "a scenario") for entry in list_of(top, "scenarios")]
    return [
        or_unfit(text_of(entry, "name") or str(number), _case, entry, path, skill)
        for number, entry in enumerate(entries, 1)
    ]


def _case(name: str, entry: Mapping[str, Any], path: Path, skill: Path) -> EvalCase:
    setup = mapping_of(entry.get("setup"), "setup")
    fixtures, written = [], {}
    if flag_of(setup, "copy_test_files"):
        if (path.parent / "SKILL.md").exists():
            raise InputError("copy_test_files would copy the skill. Move eval.yaml to tests/.")
        others = sorted(set(path.parent.iterdir()) - {path})
        fixtures = [Fixture(other, other.name, path.parent) for other in others]
    for file in (mapping_of(item, "a setup file") for item in list_of(setup, "files")):
        place = text_of(file, "path")
        if not (content := text_of(file, "content")) and (source := text_of(file, "source")):
            fixtures.append(_fixture(source.replace("\\", "/"), place, path.parent, skill))
        else:
            written[place] = file.get("content") or content
    items = [*list_of(entry, "assertions"), *list_of(entry, "rubric")]
    expectations, assertions = sorted_out(items, dotnet=True)
    tools = [tool_use(tool) for tool in texts_of(entry, "expect_tools") if tool != "skill"]
    tools += [tool_use(t, negate=True) for t in texts_of(entry, "reject_tools") if t != "skill"]
    return EvalCase(
        name,
        prompt_of(entry),
        expectations,
        assertions=(*assertions, *tools),
        fixtures=tuple(fixtures),
        setup_files=written,
        setup_commands=texts_of(setup, "commands"),
        trigger=True,
        should_trigger=text_of(entry, "expect_activation") or "true",
        unapplied=tuple(key for key in _UNAPPLIED if entry.get(key)),
    )


def _fixture(source: str, place: str, beside: Path, skill: Path) -> Fixture:
    """A source starts at the evals' folder or the skill's, from which it may climb to `tests/`."""
    tests = next((top for top in beside.parents[:2] if top.name == "tests"), skill)
    climbed = "/".join(part for part in source.split("/") if part != "..")
    paths = [beside / source, skill / source, tests.parent / climbed]
    return Fixture(next(filter(os.path.exists, paths), paths[0]), place, tests)
