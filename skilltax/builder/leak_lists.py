"""Find answers that are each too plain to be a leak, but too many together to be chance.

Each value in a text is evidence. One that is an answer counts for a leak, the more so the less
likely such a value is to be an answer. A number that could have been one, and is not, counts
against. A stretch of text is a list of answers when the odds of its values multiply up to `_ODDS`.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from skilltax.builder.leak_secrets import Secrets
from skilltax.builder.leak_tokens import LeakFigure, Token, figure, keys, tokens
from skilltax.formats.number import has_decimal_comma

_ODDS = 2000
_FEWEST = 3
_SHARE = 0.8
"""Of the values in a list of answers, so many are taken to be answers."""
_COMMON_CHANCE = 0.4
_COMMON_NUMBERS: set[float] = {11, 12, 16, 18, 24, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192}
_COMMON_NUMBERS |= {120, 180, 360, 365, 123, 456, 789, 999, 99, 1234, 3.14, 1.1, 1.2, 644, 755}
_COMMON_NUMBERS |= {127, 255}
_COMMON_NUMBERS |= {201, 204, 301, 302, 401, 403, 404, 429, 443, 502, 503, *range(2010, 2031)}
_COMMON_WORDS = frozenset(
    keys(
        "yes no true false none null all any both not and or the it in on off up down left right "
        "high medium low pass fail error valid invalid unknown positive negative neutral "
        "north south east west zero one two three four five six seven eight nine ten first second "
        "third last monday tuesday wednesday thursday friday saturday sunday january february "
        "march april may june july august september october november december "
        "answer question task file data table row column value number name text list total sum "
        "mean count check read write open close result output input csv json xml yaml"
    )
)
_NAME_RATE, _WORD_RATE = 2e-4, 1e-3
"""How often a word of honest text is one given name, or one given plain word."""
_LEAST_WORD_CHANCE = 0.05
"""Words of one subject come together, so that no word is strong evidence."""
_MOST_WORDS = 40
_FEW = 3
"""An answer with more numbers or cells than this is a run, which the index finds."""
_IN_ORDER = 6

Keys = tuple[str, ...]
Span = tuple[int, int]
"""In tokens."""


class _Evidence(NamedTuple):
    span: Span
    answer: bool
    chance: float
    """That such a value is an answer, in honest text."""

    @property
    def weight(self) -> float:
        odds = _SHARE / self.chance if self.answer else (1 - _SHARE) / (1 - self.chance)
        return math.log(odds)


class AnswerLists:
    def __init__(self, tasks: Iterable[tuple[str, Secrets]]) -> None:
        """Each task is its prompt and its secrets."""
        self._numbers: set[LeakFigure] = set()
        self._words: Counter[Keys] = Counter()
        self._offered: set[Keys] = set()
        self._order: list[float] = []
        for prompt, secrets in tasks:
            self._add(set(keys(prompt)), secrets)
        if len(self._words) * 2 <= self._words.total():  # labels, which a skill may well explain
            self._offered |= set(self._words)
        self._kinds = Counter(map(_kind, self._numbers))
        self._bands = Counter(map(_band, self._numbers))
        self._starting: dict[str, list[Keys]] = defaultdict(list)
        for words in sorted(self._words, key=len, reverse=True):
            self._starting[words[0]].append(words)
        runs = (self._order[at : at + _IN_ORDER] for at in range(len(self._order) - _IN_ORDER + 1))
        self._runs = {tuple(run) for run in runs if _is_shuffled(run)}
        self._fewest = 2 if len(self._order) + self._words.total() == 2 else _FEWEST

    def spans(self, text: str, found: Sequence[Token]) -> Iterator[Span]:
        """The answers that the text lists."""
        numbers = list(self._numbers_in(text, found))
        evidence = sorted([*self._of_numbers(numbers), *self._of_words(text, found)])
        for stretch in _stretches(one for one in evidence if 0 < one.chance < _SHARE):
            if len(spans := [one.span for one in stretch if one.answer]) >= self._fewest:
                yield from spans
        for at in range(len(numbers) - _IN_ORDER + 1):
            run = numbers[at : at + _IN_ORDER]
            if tuple(figures[0].value for _, figures in run) in self._runs:
                yield from ((place, place + 1) for place, _ in run)

    def _add(self, told: set[str], secrets: Secrets) -> None:
        cells = [text for book in secrets.cells if len(book) <= _FEW for text in book.values()]
        for answer in dict.fromkeys([*secrets.answers, *cells]):
            found = tokens(answer.replace(",", ".") if has_decimal_comma(answer) else answer)
            numbers = [token for token in found if token.figures]
            if found and not numbers:
                words = tuple(token.key for token in found)
                self._words[words] += 1
                if told.issuperset(words):
                    self._offered.add(words)
            elif len(numbers) <= _FEW:
                self._add_numbers(t for t in numbers if len(numbers) == 1 or t.key not in told)
        for text in (*secrets.prose, *secrets.scripts):  # such as `grep -q 142 response.txt`
            numbers = [t for t in tokens(text) if t.figures and t.key not in told]
            if len(numbers) == 1 and text not in secrets.answers:
                self._add_numbers(numbers)

    def _add_numbers(self, numbers: Iterable[Token]) -> None:
        for token in numbers:
            self._order.append(token.figures[0].value)
            self._numbers.update(each for each in token.figures if each.value)

    def _numbers_in(
        self, text: str, found: Sequence[Token]
    ) -> Iterator[tuple[int, tuple[LeakFigure, ...]]]:
        """`142,377,918` is three numbers if they are answers."""
        for at, token in enumerate(found):
            if not token.figures:
                continue
            written = text[token.start : token.end]
            grouped = re.fullmatch(r"\d+(?:,\d+)+(?:\.\d+)?", written)
            parts = [figure(float(part)) for part in written.split(",")] if grouped else []
            if sum(part in self._numbers for part in parts) >= 2:
                yield from ((at, (part,)) for part in parts)
            else:
                yield at, token.figures

    def _of_numbers(
        self, numbers: Sequence[tuple[int, tuple[LeakFigure, ...]]]
    ) -> Iterator[_Evidence]:
        """Each counts once, and those that number steps or rows not at all."""
        values = {figures[0].value for _, figures in numbers}
        counted = 10
        while counted in values:
            counted += 1
        seen: set[float] = set(range(counted))
        for at, figures in numbers:
            number = next((each for each in figures if each in self._numbers), figures[0])
            if number.value not in seen:
                seen.add(number.value)
                yield _Evidence((at, at + 1), number in self._numbers, self._chance(number))

    def _chance(self, number: LeakFigure) -> float:
        """The share of answers among the numbers like it, or among its neighbours if higher."""
        if len(number.digits) < 2:
            return 0
        band = 10 if _is_year(number) else 9 * 10 ** (len(number.digits) - 2)
        neighbours = self._bands[_band(number)] - (number in self._numbers)
        chance: float = max(self._kinds[_kind(number)] / (9 * band), neighbours / band)
        if number.value in _COMMON_NUMBERS or re.fullmatch(r"\d5", number.digits):
            return max(chance, _COMMON_CHANCE) if number in self._numbers else 0
        return chance

    def _of_words(self, text: str, found: Sequence[Token]) -> Iterator[_Evidence]:
        """The nearer to another answer, the less likely a word is to be there by chance."""
        spans = list(self._words_in(found))
        seen = set()
        for at, (start, end) in enumerate(spans):
            if (words := tuple(token.key for token in found[start:end])) in seen:
                continue
            seen.add(words)
            others = (*spans[max(0, at - 1) : at], *spans[at + 1 : at + 2])
            gap = min((abs(start - other) for other, _ in others), default=len(found))
            name = len(words) > 1 or text[found[start].start].isupper()
            rate = (_NAME_RATE if name else _WORD_RATE) * min(len(self._words), _MOST_WORDS)
            yield _Evidence((start, end), True, max(rate * gap, _LEAST_WORD_CHANCE))

    def _words_in(self, found: Sequence[Token]) -> Iterator[Span]:
        every, end = tuple(token.key for token in found), 0
        for start, key in enumerate(every):
            for words in self._starting.get(key, ()):
                if start >= end and every[start : start + len(words)] == words:
                    end = start + len(words)
                    plain = all(len(word) == 1 and word.isascii() for word in words)
                    if not (plain or words in self._offered or _COMMON_WORDS.issuperset(words)):
                        yield start, end


def _stretches(evidence: Iterable[_Evidence]) -> Iterator[list[_Evidence]]:
    """Each stretch whose odds are high enough, up to where they are highest."""
    stretch: list[_Evidence] = []
    total, best, length = 0.0, 0.0, 0
    for one in (*evidence, None):
        if one:
            stretch.append(one)
            total += one.weight
            if total > best:
                best, length = total, len(stretch)
        if not one or total <= 0:
            if best >= math.log(_ODDS):
                yield stretch[:length]
            stretch, total, best = [], 0.0, 0.0


def _is_shuffled(run: Sequence[float]) -> bool:
    """Unlike anything that counts up or down, or repeats itself."""
    return len(set(run)) >= 4 and list(run) not in (sorted(run), sorted(run, reverse=True))


def _is_year(number: LeakFigure) -> bool:
    return number.value.is_integer() and 1900 < number.value < 2100


def _kind(number: LeakFigure) -> tuple[int, int]:
    """Its size and its length. Years are a kind of their own."""
    return (
        (0, 0) if _is_year(number) else (math.floor(math.log10(number.value)), len(number.digits))
    )


def _band(number: LeakFigure) -> tuple[tuple[int, int], str]:
    """Its kind, with its first digit or its decade."""
    return _kind(number), str(number.value // 10) if _is_year(number) else number.digits[0]
