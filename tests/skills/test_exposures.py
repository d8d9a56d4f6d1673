import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import File, Library, Skill
from skilltax.skills.exposures import NEUTRAL_BODY, expose
from skilltax.skills.frontmatter import parse_skill
from skilltax.skills.library import read_library
from skilltax.skills.placebo_text import SUBJECTS

from helpers import shared, write_skill


def library_of(*texts):
    return Library(tuple(Skill(f"s{n}", f"s{n}", *pair, ()) for n, pair in enumerate(texts)))


def lengths(skills):
    return sorted((len(skill.description), len(skill.body)) for skill in skills)


def check_placebo(library):
    skills = expose(library, "placebo", "p").skills
    assert lengths(skills) == lengths(library.skills)
    assert len({skill.folder for skill in skills}) == len(skills)
    for skill in skills:
        read, faults = parse_skill(skill.folder, skill.files, "placebo")
        assert read == skill
        assert not faults or len(skill.description) > 1024
        assert not re.search(r"[\d|]", skill.description + skill.body)


def test_full_and_forced(tmp_path):
    library = read_library(write_skill(tmp_path, "tea", body="Boil."))
    full, forced = expose(library, "full", "a"), expose(library, "forced", "a:forced")
    assert (full.name, forced.name) == ("a", "a:forced")
    assert full.skills == forced.skills == library.skills
    assert not full.context
    assert "Boil." in forced.context


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("rest", ["", "\r\nBoil.\r\n---\r\nPour."])
def test_descriptions_keep_the_frontmatter_bytes(encoding, rest):
    head = "\ufeff---\r\nname: tea # ours\r\ndescription: When: café --- tea\r\n---"
    files = (File("SKILL.md", (head + rest).encode(encoding)), File("run.sh", b""))
    skill, _ = parse_skill("tea", files, "tea")
    (exposed,) = expose(Library((skill,)), "descriptions", "d").skills
    assert exposed.files == (File("SKILL.md", f"{head}\r\n{NEUTRAL_BODY}\r\n".encode(encoding)),)
    assert parse_skill("tea", exposed.files, "tea")[0] == exposed


def test_placebo_of_real_skills():
    check_placebo(read_library(shared("formats/skills")))


@pytest.mark.parametrize("subject", SUBJECTS)
def test_placebo_at_every_short_length(subject):
    others = " ".join(other for other in SUBJECTS if other != subject)
    check_placebo(library_of((others, ""), *(("x" * (n + 1), "x" * n) for n in range(150))))


def test_placebo_of_a_large_library():
    check_placebo(library_of(("x" * 2000, "x" * 300_000), *[("x" * 90, "\nx y\n")] * 700))


@given(st.lists(st.tuples(st.integers(1, 1200), st.integers(0, 3000)), min_size=1, max_size=5))
def test_placebo_lengths(sizes):
    check_placebo(library_of(*(("x" * a, "x" * b) for a, b in sizes)))


def test_placebo_avoids_the_real_subjects():
    library = library_of(*[("Inspect a hive.", "Then fire the Kilns. " * 50)] * 60)
    text = b"".join(file.data for file in expose(library, "placebo", "p").files)
    assert not re.search(rb"beekeeping|hives|pottery|kilns", text)
    check_placebo(library_of(("All of them.", " ".join(SUBJECTS))))


def test_placebo_changes_only_with_the_lengths():
    def key(*texts):
        return expose(library_of(*texts), "placebo", "p").digest

    other = ("Use for tables. " * 20, "Read the header first.\n" * 200)
    assert key(("Use for sums.", "Round up."), other) == key(other, ("Use for tips.", "Round it."))
    assert key(("Use for sums.", "Round up."), other) != key(("Use for sums.", "Round."), other)
    # Stored studies are keyed by this: a new value reruns every user's placebo trials.
    assert key(("Use for sums.", "Round up."), other) == "cba49a833d1f6133767d2fccd41e95e8"
