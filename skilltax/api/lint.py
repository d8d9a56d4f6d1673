"""`skilltax lint`: read a library, and ask each harness's plugin what it would lose."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilltax.api.result import PathLike, Result
from skilltax.config.compose import Composer
from skilltax.config.parts import harness_of
from skilltax.config.validate import target_class
from skilltax.core import Skill
from skilltax.harnesses.agent_cli import CliHarness
from skilltax.harnesses.skill_losses import Loss
from skilltax.skills.survey import passed_over, survey
from skilltax.views import lint as view
from skilltax.views.blocks import Block


@dataclass(frozen=True, repr=False)
class LintResult(Result):
    lint: view.Lint

    @property
    def ok(self) -> bool:
        """Whether no skill has a fault, or would be dropped by a harness."""
        return self.lint.ok

    def _document(self) -> dict[str, Any]:
        return self.lint.document()

    def outline(self) -> Iterable[Block]:
        return view.outline(self.lint)


def lint(library: PathLike) -> LintResult:
    """Check a skill, or a folder of skills, without running an agent.

    Raises:
        InputError: The folder holds no skill, or cannot be read.
    """
    found = survey(Path(library))
    installed = [entry.skill for entry in found if entry.skill and not entry.inside]
    return LintResult(view.lint(found, *_foresee(installed), passed_over(Path(library), found)))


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
