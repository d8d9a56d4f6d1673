"""Skills as long as the real ones, on subjects that have nothing to do with them."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, product
from string import Formatter

from skilltax.core import File, Skill, digest
from skilltax.skills import placebo_text as text

_SHORTEST_ENDING = 12
_DESCRIPTION_WHEN_MISSING = 16


def placebo(skills: Sequence[Skill]) -> tuple[Skill, ...]:
    """One placebo for each skill.

    They depend only on the real lengths and on the subjects to avoid, so that most edits to a
    library leave its placebo trials valid.
    """
    shapes = sorted(map(_shape, skills))
    titles = _titles(_unrelated_subjects(skills))
    made = (_skill(*title, *shape) for shape, title in zip(shapes, titles, strict=False))
    return tuple(sorted(made, key=lambda skill: skill.folder))


def _shape(skill: Skill) -> tuple[int, int, int, int]:
    """The lengths of the description, the body's text, and the space before and after it."""
    body = len(skill.body.strip())
    before = len(skill.body) - len(skill.body.lstrip())
    description = len(skill.description) or _DESCRIPTION_WHEN_MISSING
    return description, body, before, len(skill.body) - body - before


def _unrelated_subjects(skills: Sequence[Skill]) -> list[str]:
    """The subjects that share no word with the skills, or else those that share fewest."""
    used: set[str] = set()
    for skill in skills:
        prose = f"{skill.folder} {skill.name} {skill.description} {skill.body}"
        used.update(re.findall(r"[a-z]+", prose.lower()))
    used |= {form for word in used for form in (f"{word}s", f"{word}es", f"{word[:-1]}ies")}
    shared = {name: len(used & {name, *things}) for name, things in text.SUBJECTS.items()}
    return [name for name in shared if shared[name] == min(shared.values())]


def _titles(subjects: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Distinct names without end, each with its subject and aspect."""
    for words in count():
        for regions, turn in product(product(text.REGIONS, repeat=words), range(len(text.ASPECTS))):
            for subject in subjects:
                aspect = text.ASPECTS[(turn + len(subject)) % len(text.ASPECTS)]
                yield "-".join((*regions, subject, aspect)), subject, aspect


def _skill(
    name: str, subject: str, aspect: str, described: int, written: int, before: int, after: int
) -> Skill:
    writer = _Writer(name, subject, aspect)
    description = writer.fit(writer.description(described), described)
    body = "\n" * before + writer.fit(writer.body(), written) + "\n" * after
    data = f"---\nname: {name}\ndescription: {description}\n---\n{body}".encode()
    return Skill(name, name, description, body, (File("SKILL.md", data),))


class _Writer:
    """Seeded prose. It draws with `random()` alone, which every Python version keeps the same."""

    def __init__(self, name: str, subject: str, aspect: str) -> None:
        self._random = random.Random(int(digest("placebo", name), 16))
        self._subject = subject
        self._aspect = aspect

    def description(self, length: int) -> Iterator[str]:
        opening = self._fill(self._pick(text.OPENINGS))
        fits = len(opening) + _SHORTEST_ENDING < length
        yield opening if fits else self._fill(text.SHORT_OPENING)
        while True:
            for template in self._shuffled(text.COVERAGE):
                yield f" {self._fill(template)}"

    def body(self) -> Iterator[str]:
        heading = f"# The {self._aspect} of {self._subject}"
        while True:
            for index, template in enumerate(self._shuffled(text.SENTENCES)[:15]):
                gap = " " if index % 5 else "\n\n"
                yield f"{'' if index else heading}{gap}{self._fill(template)}"
            heading = f"\n\n## {self._fill(self._pick(text.HEADINGS))}"

    def fit(self, pieces: Iterator[str], length: int) -> str:
        """Whole pieces, then an ending that brings the text to exactly `length` characters."""
        endings = _endings(self._subject)
        parts: list[str] = []
        room = length
        for piece in pieces:
            if len(piece) == room:
                return "".join((*parts, piece))
            if len(piece) + 1 + _SHORTEST_ENDING > room:
                break
            parts.append(piece)
            room -= len(piece)
        while room:
            gap = " " if parts else ""
            room -= len(gap)
            size = (
                room if room in endings else max(s for s in endings if s < room - _SHORTEST_ENDING)
            )
            parts.append(gap + self._pick(endings[size]))
            room -= size
        return "".join(parts)

    def _fill(self, template: str) -> str:
        a, b, *_ = self._shuffled(text.SUBJECTS[self._subject])
        slots = {slot: self._pick(words) for slot, words in text.SLOTS.items()}
        return _say(template, a=a, b=b, subject=self._subject, aspect=self._aspect, **slots)

    def _pick(self, choices: Sequence[str]) -> str:
        return choices[int(self._random.random() * len(choices))]

    def _shuffled(self, items: Sequence[str]) -> list[str]:
        return sorted(items, key=lambda _: self._random.random())


@cache
def _endings(subject: str) -> dict[int, list[str]]:
    """Short phrases on a subject, by length."""
    things = text.SUBJECTS[subject]
    choices = {"subject": (subject,), "a": things, "b": things, **text.SLOTS}
    endings = defaultdict(list)
    for template in text.FRAGMENTS:
        slots = [slot for _, slot, _, _ in Formatter().parse(template) if slot]
        for words in product(*(choices[slot] for slot in slots)):
            if len(set(words)) == len(words):
                phrase = _say(template, **dict(zip(slots, words, strict=True)))
                endings[len(phrase)].append(phrase)
    return {len(word): [word] for word in text.WORDS} | endings


def _say(template: str, **words: str) -> str:
    sentence = template.format(**words)
    return sentence[0].upper() + sentence[1:]
