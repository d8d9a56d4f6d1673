"""Spec faults against the reference validator, and the rules of thumb about content."""

import tempfile
from pathlib import Path

import pytest
import skills_ref
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltax.core import File, InputError
from skilltax.skills import content
from skilltax.skills.frontmatter import parse_skill
from skilltax.skills.library import read_library
from skilltax.skills.spec import faults

from helpers import shared

BOMB = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
HEAD = "---\nname: tides\ndescription: Use for tides.\n"
PIECES = [*" \t\n\r:#-'\"[]{}&*!|>?=%@`,~\\aé\x85\xa0\u2028\ufeff\x7f", "---", "...", "<<", ": "]
PIECES += ["\n  ", "\n  k: v", "\n  - v", "null", "\nlicense: ", "\nmetadata:", "\ncompatibility: "]


def skill(text, folder="tides"):
    data = text if isinstance(text, bytes) else text.encode()
    return parse_skill(folder, (File("SKILL.md", data),), "test")[0]


def refused(text, folder="tides"):
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, folder)).mkdir()
        (path / "SKILL.md").write_bytes(text.encode())
        return skills_ref.validate(path)


@st.composite
def mutants(draw):
    text = f"{HEAD}compatibility: 'any'\nlicense: |\n  MIT\nmetadata:\n  by: \"me\"\n---\n"
    for _ in range(draw(st.integers(1, 2))):
        ends = [i + step for i, c in enumerate(text) if c in ":\n" for step in (0, 1, 2)]
        at = draw(st.sampled_from([0, *ends]))
        piece = "".join(draw(st.lists(st.sampled_from(PIECES), max_size=3)))
        text = text[:at] + piece + text[at + draw(st.sampled_from([0, 0, 0, 1, 5])) :]
    return text


@settings(max_examples=250, derandomize=True, deadline=None)
@given(mutants())
def test_no_fault_means_that_the_reference_accepts(text):
    try:
        found = faults(skill(text))
    except InputError:
        return
    assert found or not refused(text)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("aZ1-_éßİªℌ½ﬁ四²", min_size=1, max_size=4), st.sampled_from([1, 16, 17]))
def test_names(name, times):
    name *= times
    text = f"---\nname: '{name}'\ndescription: Use it.\n---\n"
    assert faults(skill(text, name)) or not refused(text, name)


def test_published_skills_get_the_verdict_of_the_reference():
    folder = shared("formats/skills")
    for one in read_library(folder).skills:
        assert bool(faults(one)) == bool(skills_ref.validate(folder / one.folder)), one.folder


@pytest.mark.parametrize(
    "more",
    ["", "license: MIT\n", "metadata:\n  v: 1.10\n", "allowed-tools: Bash(git:*) Read\n", "# a\n"],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_valid_skills_have_no_fault(more, newline):
    assert faults(skill(f"{HEAD}{more}---\nBody.\n---\n".replace("\n", newline))) == []


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (f"---\t{HEAD[3:]}---\n", "tab"),
        ("Body.", "No frontmatter"),
        (f"\ufeff{HEAD}---\n", "byte order mark"),
        (f"{HEAD}---\né".encode("cp1252"), "UTF-8"),
        (f"{HEAD}---\n".encode("utf-16"), "UTF-8"),
        (f"{HEAD}version: 1\n---\n", "'version'"),
        (f"{HEAD}name: tides\n---\n", "twice"),
        (f"{HEAD}license: a --- b\n---\n", "'---' inside"),
        (f"{HEAD}license: a: b\n---\n", "Invalid YAML"),
        (f"{HEAD}{BOMB}---\n", "with aliases expanded). Split it, or nest fewer aliases."),
        (f"{HEAD}a: {'[' * 60}{']' * 60}\n---\n", "levels deep). Flatten it."),
        (f"{HEAD}license: &a b\n---\n", "anchor"),
        (f"{HEAD}metadata: {{a: b}}\n---\n", "[] or {}"),
        (f"{HEAD}metadata:\n  a:\n    - b\n---\n", "text to text"),
        (f"{HEAD}allowed-tools:\n  - Bash\n---\n", "not text"),
        (f"{HEAD}compatibility: {'x' * 501}\n---\n", "500"),
        (f"---\nname: tides\ndescription: |\n  {'x' * 1024}\n---\n", "1,024"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_each_fault_is_named_once(text, fault):
    (found,) = faults(skill(text))
    assert fault in found


def saying(body):
    return skill(f"{HEAD}---\n{body}\n")


@pytest.mark.parametrize(
    ("line", "grounds"),
    [
        ("Use the most recent edition of the table.", True),
        ("Take the figure for the fiscal year, not the calendar year.", True),
        ("Read the sheet named in the request.", True),
        ("Prefer revised figures over preliminary ones.", True),
        ("The final figure is the revised one.", True),
        ("Read the file, then add up the column.", False),
        ("Match the request to the right database.", False),
        ("Use a calm tone. Files are named by date.", False),
    ],
)
def test_grounding(line, grounds):
    assert content.grounding(saying(f"# Tides\n{line}")) == (line if grounds else None)


@pytest.mark.parametrize(
    ("body", "evidence"),
    [
        ("Check the output:\n```sh\npython sums.py out.csv\n```", "python sums.py out.csv"),
        ("## Verify\nRun this.\n```\n./scripts/go.sh\n```", "./scripts/go.sh"),
        ("```python\nassert total == sum(parts)\n```", "assert total == sum(parts)"),
        ("Then run `pytest`.", "Then run `pytest`."),
        ("Run `python scripts/check.py out.xlsx`.", "Run `python scripts/check.py out.xlsx`."),
        ("Double-check the result.", None),
        ("Check the result.\n## Install\n```\nnpm install\n```", None),
        ("Build it with `python build.py`.", None),
        ("Never assert a figure that `ls` did not show.", None),
        ("Check the version with `python --version`.", None),
    ],
)
def test_verification_is_something_to_run(body, evidence):
    assert content.verification(saying(body)) == evidence


def test_a_reminder_is_a_check_in_words():
    assert content.reminder(saying("Add.\nDouble-check it.")) == "Double-check it."
    assert content.reminder(saying("Add.")) is None


def test_overlap():
    def overlap(a, b):
        return content.shared(content.terms(a), content.terms(b))

    sums = "Use when summing columns of a spreadsheet."
    assert overlap(sums, "Sum a column in spreadsheets.") >= content.OVERLAPPING
    assert overlap(sums, "Use when the user asks for a chart of a spreadsheet.") < 0.5
    assert overlap(sums, sums) == 1
    assert overlap("", "") == 0


def test_any_blank_separates_words():
    assert content.grounding(saying("Use the\xa0latest  edition.")) == "Use the latest edition."
