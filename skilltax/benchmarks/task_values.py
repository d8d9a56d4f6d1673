"""The keys and values of one entry of a task file."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from skilltax.core import InputError, suggest
from skilltax.formats.documents import parse_json, parse_yaml
from skilltax.formats.grids import normalise
from skilltax.formats.text import quoted

Fields = Mapping[str, Any]


def known(mapping: Fields, keys: Sequence[str]) -> dict[str, Any]:
    found = {}
    for written, value in mapping.items():
        key = written if written in keys else normalise(written)
        if key not in keys:
            raise InputError(f"unknown key {quoted(written)}. {suggest(written, keys)}")
        if key in found:
            raise InputError(f"the key '{key}' appears twice. Keep one.")
        found[key] = value
    return found


def text(entry: Fields, key: str) -> str:
    value = entry.get(key)
    if value is not None and not isinstance(value, str):
        raise InputError(f"{key} is a list or a mapping. Put quotes around it to make it text.")
    return (value or "").strip()


def required(entry: Fields, key: str) -> str:
    if not (value := text(entry, key)):
        raise InputError(f"{key} is missing or empty. Write one; in YAML, quote 'null'.")
    return value


def texts(entry: Fields, key: str, split: Callable[[str], Sequence[Any]]) -> tuple[str, ...]:
    """A list, or what `split` makes of one text."""
    value = entry.get(key) or []
    items = split(value) if isinstance(value, str) else value
    if isinstance(items, dict) or not all(item is None or isinstance(item, str) for item in items):
        raise InputError(f"{key} must be a list of texts. Put quotes around one that holds ': '.")
    return tuple(item.strip() for item in items if item and item.strip())


def separated(value: str) -> Sequence[Any]:
    """A list in one cell: JSON, `[a, b]`, or items with separators between them."""
    if value.startswith("[") and value.endswith("]"):
        parse = parse_json if re.match(r'\[\s*"', value) else parse_yaml
        items = parse(value, f"the list {quoted(value)}")
        if isinstance(items, list):
            return items
    return re.split(r"[;,|\n]", value)


def whole(value: str) -> Sequence[Any]:
    """One item, unless it is a JSON list: commands and sentences have separators of their own."""
    try:
        items = parse_json(value, "") if value.startswith("[") else None
    except InputError:
        items = None
    return items if isinstance(items, list) else [value]
