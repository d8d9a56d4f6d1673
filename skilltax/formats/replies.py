"""JSON in a model's reply, which may have prose or a code fence around it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from skilltax.core import limits
from skilltax.formats.storable import storable

_OPENING = re.compile(r'\{\s*"')
_MOST_FALSE_STARTS = 1000
_CHARS_PER_START = 10_000
"""A false start that is found out late counts once more for each such stretch."""


def objects_in(reply: str) -> Iterator[dict[str, Any]]:
    """The outermost objects in the reply's last megabyte, in order."""
    text, decoder = reply[-limits.MB :], json.JSONDecoder(strict=False)
    position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (opening := _OPENING.search(text, position)):
        try:
            found, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            position, reached = opening.end(), getattr(error, "pos", len(text))
            false_starts += 1 + (reached - opening.start()) // _CHARS_PER_START
        else:
            yield storable(found)


def marked_in(reply: str, mark: str) -> list[dict[str, Any]]:
    """The objects whose `id` is the mark, however they are wrapped, the last first."""
    return [*_marked(list(objects_in(reply)), mark)][::-1]


def _marked(value: Any, mark: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        if value.get("id") == mark:
            yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _marked(item, mark)
