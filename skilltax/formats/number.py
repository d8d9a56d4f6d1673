"""One number, as an answer states it."""

import re
from fractions import Fraction
from typing import NamedTuple

_NUMBER = re.compile(
    r"(?P<sign>[+-]?)(?P<currency>[$€£¥]?) ?(?P<inner_sign>-?)"
    r"(?P<digits>(?:(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,3})?)"
    r" ?(?P<unit>[%$€£¥]?)",
    re.ASCII,
)


class Number(NamedTuple):
    value: Fraction
    unit: str
    """A currency sign, a percent sign, or nothing."""


def parse_number(text: str) -> Number | None:
    """`142`, `-$1,234.50`, `1e3` or `12%`, exactly. A code such as `007` is not a number."""
    found = _NUMBER.fullmatch(text.replace("\u2212", "-")) if len(text) <= 400 else None
    if not found or (found["sign"] and found["inner_sign"]):
        return None
    value = Fraction(found["digits"].replace(",", ""))
    negative = "-" in (found["sign"], found["inner_sign"])
    return Number(-value if negative else value, found["currency"] + found["unit"])


def parse_expected(text: str) -> Number | None:
    """As `parse_number`, and as spreadsheets save them: `2,5`, `1.234,50 €` and `($5.00)`."""
    if found := re.fullmatch(r"\(([$€£¥][\d,.]+)\)", text):
        return parse_number(f"-{found[1]}")
    if re.fullmatch(r"-?\d{1,3}(?:[. \u00a0]\d{3})+,\d+(?:\s?[%€])?|-?\d+,\d\d?\s?€", text):
        return parse_number(re.sub(r"[.\s]", "", text).replace(",", "."))
    return parse_number(text.replace(",", ".") if has_decimal_comma(text) else text)


def has_decimal_comma(text: str) -> bool:
    """Whether its comma cannot be marking thousands."""
    return re.fullmatch(r"-?\d+,\d+ ?%?", text) is not None and parse_number(text) is None
