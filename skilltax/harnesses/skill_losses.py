"""What a harness would lose of a library, foreseen without starting it."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from skilltax.core import InputError, Skill
from skilltax.formats.documents import parse_yaml
from skilltax.skills.frontmatter import header

_UNQUOTED_COLON = re.compile(r"^([\w-]+): +([^\s\"'\[{|>].*:(?: .*)?)$", re.M)


@dataclass(frozen=True)
class Loss:
    kind: Literal["drop", "cut", "hide"]
    skill: str | None
    """Its folder. None for the list of skills as a whole."""
    reason: str


def fields_seen(skill: Skill) -> dict[str, Any]:
    """The frontmatter as the programs read it. They forgive an unquoted colon, and little else."""
    if not skill.files[0].data.removeprefix(codecs.BOM_UTF8).startswith(b"---"):
        return {}
    text = header(skill) or ""
    for attempt in (text, _UNQUOTED_COLON.sub(lambda m: f"{m[1]}: {json.dumps(m[2])}", text)):
        try:
            document = parse_yaml(attempt, skill.folder, duplicates="last")
        except InputError:
            continue
        return document if isinstance(document, dict) else {}
    return {}


def unseen(skill: Skill, key: str) -> str | None:
    """Why the programs find no text under a key, if they do not."""
    fields = fields_seen(skill)
    if not fields:
        return "it cannot read the frontmatter"
    value = fields.get(key)
    return None if isinstance(value, str) and value.strip() else f"it finds no {key}"


def misnamed(skill: Skill) -> str | None:
    path = skill.files[0].path
    return None if path == "SKILL.md" else f"the file is named {path}, not SKILL.md"


def clipped(skill: Skill, chars: int) -> Iterator[Loss]:
    if (length := len(skill.description)) > chars:
        yield Loss("cut", skill.folder, f"the description, from {length:,} characters to {chars:,}")


def repeated(skill: Skill) -> set[str]:
    """The top-level keys that the frontmatter gives twice."""
    keys = Counter(re.findall(r"^([\w-]+):", header(skill) or "", re.M))
    return {key for key, count in keys.items() if count > 1}
