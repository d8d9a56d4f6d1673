"""The rungs of the control ladder: how much of a library an arm shows the agent."""

from dataclasses import replace
from typing import assert_never

from skilltax.core import Arm, Exposure, Library, Skill
from skilltax.skills.frontmatter import replace_body
from skilltax.skills.placebo import placebo

NEUTRAL_BODY = "This skill has no further instructions."


def expose(library: Library, exposure: Exposure, name: str) -> Arm:
    """The arm, called `name`, that gives an agent this exposure to the library."""
    match exposure:
        case "placebo":
            return Arm(name, placebo(library.skills))
        case "descriptions":
            return Arm(name, tuple(map(_description_only, library.skills)))
        case "full":
            return Arm(name, library.skills)
        case "forced":
            return Arm(name, library.skills, forced=True)
    assert_never(exposure)


def _description_only(skill: Skill) -> Skill:
    file = skill.files[0]
    emptied = replace(file, data=replace_body(file.data, NEUTRAL_BODY))
    return replace(skill, body=f"{NEUTRAL_BODY}\n", files=(emptied,), linked=None)
