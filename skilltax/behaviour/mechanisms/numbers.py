"""Numbers in text, and the sums that tie them together."""

import re
from collections.abc import Collection, Iterator
from itertools import permutations
from typing import NamedTuple

from skilltax.behaviour.arrays import spaced

_NUMBER = re.compile(
    r"(?<![\w.])(?<![A-Za-z]-)(?:\d{1,3}(?:,\d{3}){1,5}(?![\d,]\d)|\d{1,18})(?:\.\d{1,18})?"
    r"(?!\w|\.\d)"
)
_NUMBERING = re.compile(r"(?im)^[^\S\n]*\d+(?:[.)]\s|[\t\u2192])|\b(?:step|line|row|page)s? \d+")
_CSV_ROW = re.compile(r"(?m)^(?>\S*?[^\W\d])(?>\S*?,)\S+$|^\d{4,},\S+$")
_MOST = 40
"""Among more numbers than this, some pair gives any result by chance."""


class TracedNumber(NamedTuple):
    value: float
    text: str


def numbers(text: str, *, table: bool = False) -> list[TracedNumber]:
    """Without their signs. In a `table`, a comma may also part two cells."""
    text = _NUMBERING.sub(" ", text)
    if table:
        text = _CSV_ROW.sub(lambda row: row[0] if '"' in row[0] else row[0].replace(",", " "), text)
    text = spaced(text)
    return [TracedNumber(float(found.replace(",", "")), found) for found in _NUMBER.findall(text)]


def rounds_to(value: float, number: TracedNumber) -> bool:
    decimals = len(number.text.partition(".")[2])
    return bool(abs(value - number.value) <= (0.5 * 10.0**-decimals if decimals else 0) + 1e-9)


def operands(result: TracedNumber, values: Collection[float]) -> Iterator[tuple[float, float]]:
    """The pairs whose sum, difference, product, ratio, mean or percent change is the result."""
    for a, b in permutations(values, 2) if len(values) <= _MOST else ():
        ratios = (a / b, 100 * a / b, 100 * abs(a - b) / b) if b else ()
        if any(rounds_to(value, result) for value in (a + b, a - b, a * b, (a + b) / 2, *ratios)):
            yield a, b
