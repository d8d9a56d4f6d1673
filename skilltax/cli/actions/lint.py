"""`skilltax lint`: read a library, and ask each harness's plugin what it would lose."""

import json
from collections.abc import Sequence
from pathlib import Path

from skilltax.cli.config.compose import Composer
from skilltax.cli.config.parts import harness_of
from skilltax.cli.config.validate import target_class
from skilltax.harnesses.agent_cli import CliHarness
from skilltax.harnesses.foresight import Loss
from skilltax.records import Skill
from skilltax.report import blocks
from skilltax.report import lint as view
from skilltax.skills.survey import passed_over, survey


def lint(library: Path, *, strict: bool, as_json: bool) -> int:
    found = survey(library)
    installed = [entry.skill for entry in found if entry.skill and not entry.inside]
    report = view.lint(found, *_foresee(installed), passed_over(library, found))
    if as_json:
        print(json.dumps(report.document(), indent=1))
    else:
        blocks.show(view.outline(report))
    return 1 if strict and not report.ok else 0


def _foresee(skills: Sequence[Skill]) -> tuple[dict[str, list[Loss] | None], list[str]]:
    """The losses of each stack that drives a CLI, and the stacks that could not be asked."""
    composer = Composer()
    losses, warnings = {}, []
    for name in composer.options("stack"):
        try:
            values = composer.compose([f"stack='{name}'"])[0].values
            if issubclass(target_class("stack", values.get("stack")), CliHarness):
                losses[name] = _losses(harness_of(values), skills)
        except Exception as error:  # a broken plugin must not hide the other findings
            warnings.append(f"The stack {name} was not checked: {error}")
    return losses, warnings


def _losses(harness: CliHarness, skills: Sequence[Skill]) -> list[Loss] | None:
    foreseen = harness.foresee([skill for skill in skills if not harness.hides(skill)])
    if foreseen is None:
        return None
    hidden = [Loss("hide", s.folder, "at its own request") for s in skills if harness.hides(s)]
    return [*foreseen, *hidden]
