"""Tell the files of a skill that grade it from those that it works with."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from skilltax.skills import withheld
from skilltax.skills.references import of_text
from skilltax.skills.uses import Uses


@dataclass(frozen=True)
class ValidatorFiles:
    """Files, by their paths in the skill."""

    private: set[str]
    """The validators, and what only they use."""
    shared: set[str]
    """What validators use, and the skill or a prompt does too."""


def grading_of(
    uses: Uses, evals: Iterable[tuple[str, withheld.Said]], excluded: Collection[str] = ()
) -> ValidatorFiles:
    """`evals` has each evals file's path. An `excluded` script grades for some other task file."""
    named: set[str] = set()
    commands, asked = "", set()
    for path, said in evals:
        commands += f"{said.commands}\n"
        asked |= of_text(said.prompts).names
        grades = withheld.grader_test(said.commands)
        home = posixpath.dirname(path)
        above, name = posixpath.split(home)
        for folder in (home, above) if withheld.is_evals_folder(name) else (home,):
            prefix = f"{folder}/".lstrip("/")
            inner = (file for file in uses.files if file.startswith(prefix))
            named |= {file for file in inner if grades(file.removeprefix(prefix))}
    named = {file for file in named if file.lower() != "skill.md"}
    named |= set(filter(uses.is_script, excluded)) - uses.by_validators(named, commands)
    theirs = uses.by_validators(named, commands)
    shared = (theirs - named) & (uses.by_skill(named, theirs) | asked)
    return ValidatorFiles(theirs - shared, shared)
