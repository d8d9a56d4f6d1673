"""Slips for which Excel cannot read a formula.

That our parser fails proves nothing, since Excel's grammar is wider. So each slip is named.
"""

import re

_OPAQUE = re.compile(
    r"""(?P<text>"(?:[^"]|"")*+")
    | (?P<quoted>'(?:[^']|'')*+')
    | \[(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*+\])*+\]
    | \#(?:N/A|DIV/0!|NAME\?|[A-Z_]+!)""",
    re.X | re.I | re.S,
)
_TEXT, _QUOTED = "\x01", "\x02"
_ARRAY = re.compile(r"\{[^{}]*\}")
_SLIPS = {
    '"': "a text is not closed",
    rf"(?<![!|]){_QUOTED}(?!\s*[!:])": "single quotes are for sheet names, and text needs double",
    ";": "arguments are separated by commas, not semicolons",
    r"!=|==|=>|=<|\*\*|//|&&|\|\|": "{} is not an operator",
    r"[-+*/^&=<>]\s*(?:[*/^&,)]|\Z)|[(,]\s*[*/^&=<>]": "an operator lacks an operand",
    rf"[\w){_TEXT}]\s*{_TEXT}|{_TEXT}\s*[\w($]": "an operator is missing beside a text",
    r"(?<![\w.:$!])[0-9]++\s+[A-Za-z]": "an operator is missing after a number",
    r"[0-9]:\$[A-Za-z]{1,3}\s*[,)]": "a range has no last row",
}
_PATTERNS = {re.compile(pattern): reason for pattern, reason in _SLIPS.items()}


def slip(formula: str) -> str | None:
    code = _OPAQUE.sub(_stand_in, formula.strip().lstrip("="))
    if set(code) & set("[]'"):
        return None  # where its names and texts end is unclear
    code = _ARRAY.sub("x", code)
    for pattern, reason in _PATTERNS.items():
        if found := pattern.search(code):
            return reason.format(found[0])
    return "its parentheses do not pair" if code.count("(") != code.count(")") else None


def _stand_in(match: re.Match[str]) -> str:
    return _TEXT if match["text"] else _QUOTED if match["quoted"] else "x"
