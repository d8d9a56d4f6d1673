"""Text as words, numbers and dates, so that two spellings of one thing compare equal."""

import re
import unicodedata
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"
_SCALES = {"%": -2, "percent": -2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES |= {"k": 3, "m": 6, "mn": 6, "bn": 9}
_UNITS = "[kmc]m|[km]?g|lbs?|oz|ml|mi|ft|ms|min|h|hrs?|[kmgt]b|[km]?wh?|[kmg]?hz|usd|eur|gbp"
_DATE = (
    rf"\d{{4}}-\d\d-\d\d|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
    rf"|\d\d?(?:st|nd|rd|th)? {_MONTH},? \d{{4}}"
)
_TOKEN = re.compile(
    rf"(?P<date>{_DATE})(?!\d)"
    r"|(?P<digits>(?:[1-9]\d{0,2}(?:[,_\u00a0\u202f]\d{3}){1,6}(?!\d)|[1-9]\d{0,29}|0)"
    r"(?:\.\d{1,30})?|(?<![\w.])\.\d{1,30})"
    rf"(?: ?(?P<scale>%|(?:{'|'.join(list(_SCALES)[1:])})s?\b)|(?![^\W_])|(?=(?:{_UNITS})\b))"
    r"|[^\W_]+",
    re.IGNORECASE,
)


class LeakFigure(NamedTuple):
    value: float
    """Without its sign, which prose often puts in words."""
    digits: str
    """The significant ones."""


class Token(NamedTuple):
    key: str
    start: int
    end: int
    figures: tuple[LeakFigure, ...] = ()
    """A number as written, then with its scale word or percent sign applied."""
    date: bool = False


def tokens(text: str) -> list[Token]:
    return [_token(found) for found in _TOKEN.finditer(text)]


def keys(text: str) -> tuple[str, ...]:
    return tuple(token.key for token in tokens(text))


def figure(value: float) -> LeakFigure:
    """To 12 digits, which drops the noise of binary fractions."""
    spelt = f"{abs(value):.11e}"
    return LeakFigure(float(spelt), spelt.partition("e")[0].replace(".", "").rstrip("0"))


def number_key(value: float) -> str:
    return f"{abs(value):.12g}"


def _token(found: re.Match[str]) -> Token:
    if found["date"]:
        return Token(_iso(found["date"].casefold()), *found.span(), date=True)
    if not found["digits"]:
        return Token(unicodedata.normalize("NFKC", found[0]).casefold(), *found.span())
    face = float(re.sub(r"[^\d.]", "", found["digits"]))
    power = _SCALES.get((found["scale"] or "").casefold().removesuffix("s"))
    values = (face,) if power is None else (face, face * 10.0**power)
    return Token(number_key(face), *found.span(), tuple(map(figure, values)))


def _iso(date: str) -> str:
    for month, name in enumerate(_MONTHS, 1):
        if name in date:
            day, year = re.findall(r"\d+", date)
            return f"{year}-{month:02}-{int(day):02}"
    return date
