"""Pieces of the JSON Schemas that the builder's replies must fit."""

from collections.abc import Iterable
from typing import Any

Schema = dict[str, Any]


def record(optional: Iterable[str] = (), /, **properties: Schema) -> Schema:
    required = [name for name in properties if name not in set(optional)]
    return {"type": "object", "properties": properties, "required": required}


def text(description: str, chars: int) -> Schema:
    return {"type": "string", "description": description, "minLength": 1, "maxLength": chars}


def slug(description: str) -> Schema:
    return text(description, 60) | {"pattern": "^[a-z0-9]+(-[a-z0-9]+)*$"}


def choice(description: str, options: Iterable[str]) -> Schema:
    return {"type": "string", "description": description, "enum": list(options)}


def array(description: str, items: Schema, most: int, least: int = 0) -> Schema:
    limits = {"minItems": least, "maxItems": most}
    return {"type": "array", "description": description, "items": items, **limits}


def some_of(description: str, options: Iterable[str]) -> Schema:
    names = list(options)
    items = {"type": "string", "enum": names}
    return array(description, items, len(names), least=1) | {"uniqueItems": True}
