"""The rows of a table of tasks, as entries."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from skilltax.benchmarks.task_entries import Placed
from skilltax.core.limits import TASK_FILE_BYTES
from skilltax.formats.grids import LINE, normalise
from skilltax.formats.table import InputTable, json_records
from skilltax.formats.text import read_text

JSON_LINES = (".jsonl", ".ndjson")


def entries_of(table: InputTable, path: Path, columns: Sequence[str]) -> Sequence[Placed]:
    """A list or a mapping in JSON Lines stays one, as in YAML, though a table holds only text."""
    rows = {row.pop(LINE): row for row in table.frame.select(LINE, *columns).iter_rows(named=True)}
    if path.suffix.lower() in JSON_LINES and _may_nest(table.frame, columns):
        records, _ = json_records(read_text(path, TASK_FILE_BYTES), str(path))
        for line, record in records:
            rows.get(line, {}).update(_nested(record, columns))
    return [(f"{table.unit} {line}", row) for line, row in rows.items()]


def _may_nest(frame: pl.DataFrame, columns: Sequence[str]) -> bool:
    return any(frame[name].str.contains(r"^[\[{]").any() for name in columns)


def _nested(record: dict[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    found = {normalise(key): v for key, v in record.items() if isinstance(v, list | dict)}
    return {name: value for name, value in found.items() if name in columns}
