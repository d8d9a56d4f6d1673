"""What can be told of a formula from its text alone."""

import re
from functools import lru_cache

VOLATILE = frozenset(
    {"TODAY", "NOW", "RAND", "RANDBETWEEN", "RANDARRAY", "CELL", "INFO"}
    | {"WEBSERVICE", "STOCKHISTORY", "RTD", "DDE", "TABLE"}
)
"""Their results depend on the moment or on something outside the formulas."""

SPILLING = frozenset(
    {"FILTER", "SORT", "SORTBY", "UNIQUE", "SEQUENCE", "TEXTSPLIT", "TOCOL", "TOROW", "VSTACK"}
    | {"HSTACK", "TAKE", "DROP", "CHOOSECOLS", "CHOOSEROWS", "WRAPROWS", "WRAPCOLS", "EXPAND"}
    | {"MAP", "SCAN", "BYROW", "BYCOL", "MAKEARRAY", "GROUPBY", "PIVOTBY", "ANCHORARRAY"}
)

MATCHING = frozenset(
    {"VLOOKUP", "HLOOKUP", "LOOKUP", "XLOOKUP", "MATCH", "XMATCH"}
    | {"COUNTIF", "COUNTIFS", "SUMIF", "SUMIFS", "AVERAGEIF", "AVERAGEIFS", "MAXIFS", "MINIFS"}
)
"""They search cells for a value, and Excel heeds its type."""

LINK = "a link to another workbook"
TABLE = "a table reference"
SPILL = "the spill of a formula that is not marked as an array"

_TEXT = re.compile(r'"(?:[^"]|"")*"|(\'(?:[^\']|\'\')*\'!)')
_CALL = re.compile(r"(?<![\w.])(?:_XL\w+\.)*([A-Z][\w.]*)\(")
_LINK = re.compile(r"\[[^\[\]]+\][^\[\]!(),]*!")


def code(formula: str) -> str:
    """The formula in capitals, with its texts emptied."""
    return _TEXT.sub(lambda match: match[1] or '""', formula).upper()


@lru_cache(maxsize=4096)
def features(formula: str) -> frozenset[str]:
    """The functions that it calls, without prefixes, and `LINK` and `TABLE` if it has them."""
    text = code(formula)
    bare = _TEXT.sub("", text)
    found = set(_CALL.findall(re.sub(r"\[[^\[\]]*\]", "[]", bare)))
    if _LINK.search(text):
        found.add(LINK)
    if "[" in _LINK.sub("", bare):
        found.add(TABLE)
    return frozenset(found)
