"""A SKILL.md loads however it is damaged, and a sound one says what was written."""

import pytest
import yaml
from damage import corrupted, examples, joined
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import File, InputError
from skilltax.skills.frontmatter import parse_skill, replace_body

SOUND = """---
name: tea
description: >-
  Use for "tea": green, or black.
metadata: &m {a: [1, "\\u00e9"], <<: {b: !!str c}}
other: *m
---
# Tea
"""
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


def parse(data):
    return parse_skill("tea", (File("SKILL.md", data),), "SKILL.md")


@examples(150)
@given(st.sampled_from(ENCODINGS).map(SOUND.encode).flatmap(corrupted))
def test_corrupted_bytes(data):
    try:
        skill, faults = parse(data)
    except InputError:
        return
    assert skill.name.encode()
    assert skill.description.encode() or faults
    emptied, _ = parse(replace_body(data, "Nothing."))
    assert (emptied.name, emptied.description) == (skill.name, skill.description)
    assert emptied.body == "Nothing.\n"


@examples(60)
@given(joined([*"\n :#'\"-", "---", "name: x", "null"], 8), st.sampled_from([None, '"', "|", ">"]))
def test_a_description_comes_back_as_written(description, style):
    fields = yaml.safe_dump({"name": "tea", "description": description}, default_style=style)
    skill, _ = parse(f"---\n{fields}---\nBody".encode())
    assert (skill.name, skill.description, skill.body) == ("tea", description.strip(), "Body")


@pytest.mark.parametrize("escape", ["\\ud800", "\\U00110000", "\\UFFFFFFFF"])
def test_an_escape_that_names_no_character(escape):
    skill, faults = parse(f'---\nname: tea\ndescription: "{escape}"\n---\n'.encode())
    assert escape in skill.description
    assert "invalid YAML" in faults[0]
