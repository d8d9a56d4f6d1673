"""The values of a case's keys, checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skilltax.core import InputError
from skilltax.core.limits import TASK_FILE_BYTES
from skilltax.formats.documents import parse_json, parse_yaml
from skilltax.formats.grids import normalise
from skilltax.formats.text import quoted, read_text


def document_of(path: Path) -> Any:
    text = read_text(path, TASK_FILE_BYTES)
    parse = parse_json if path.suffix.lower() == ".json" and text.strip() else parse_yaml
    return parse(text, str(path))


def keyed(mapping: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for written, value in mapping.items():
        if (key := normalise(written).replace("behaviour", "behavior")) in found:
            raise InputError(f"the key '{key}' appears twice. Keep one.")
        found[key] = value
    return found


def text_of(entry: Mapping[str, Any], *keys: str) -> str:
    """The first of the keys that has a value."""
    for key in keys:
        if isinstance(value := entry.get(key) or "", list | dict):
            raise InputError(f"{key} is a list or a mapping. Put quotes around it to make it text.")
        if text := str(value).strip():
            return text
    return ""


def as_written(entry: Mapping[str, Any], key: str) -> str | None:
    """Unchecked, so that a key which only trigger tests read never stops a sweep."""
    if key not in entry:
        return None
    return "" if entry[key] is None else str(entry[key]).strip()


def list_of(entry: Mapping[str, Any], key: str) -> list[Any]:
    value = entry.get(key) or []
    return [item for item in value if item is not None] if isinstance(value, list) else [value]


def texts_of(entry: Mapping[str, Any], key: str) -> tuple[str, ...]:
    items = list_of(entry, key)
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{key} must be a list of texts. Put quotes around one that holds ': '.")
    return tuple(item.strip() for item in items if item.strip())


def mapping_of(value: Any, what: str) -> dict[str, Any]:
    if value and not isinstance(value, dict):
        raise InputError(f"{what} is {quoted(value)}, not a mapping. Write it as keys and values.")
    return keyed(value or {})


def flag_of(entry: Mapping[str, Any], key: str, default: bool = False) -> bool:
    if (text := text_of(entry, key).lower()) not in ("", "true", "false", "yes", "no"):
        raise InputError(f"{key} is {quoted(text)}. Write true or false.")
    return text in ("true", "yes") if text else default


def count_of(entry: Mapping[str, Any], key: str) -> int | None:
    if (text := text_of(entry, key)) and not (text.isdecimal() and len(text) < 10):
        raise InputError(f"{key} is {quoted(text)}. Give a whole number.")
    return int(text) if text else None


def prompt_of(entry: Mapping[str, Any], *keys: str) -> str:
    if not (prompt := text_of(entry, "prompt", *keys)):
        raise InputError("the prompt is missing or empty. Write one.")
    return prompt
