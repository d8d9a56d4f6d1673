"""Numbers in JSON arrays, where a comma parts two values and groups no thousands."""

import re

_VALUE = r"-?(?:0|[1-9]\d*+)(?:\.\d++)?+(?:[eE][+-]?\d++)?+"
_NEIGHBOURS = re.compile(
    r"""(?:(?<=\[)|(?<=[\]}"'],)|(?<=null,|true,)|(?<=false,))"""
    rf"""{_VALUE}(?:,{_VALUE})++(?=\](?!\()|,(?:[\[{{"']|null|true|false))"""
)


def spaced(text: str) -> str:
    """`[549,407]` as `[549, 407]`."""
    return _NEIGHBOURS.sub(lambda found: found[0].replace(",", ", "), text)
