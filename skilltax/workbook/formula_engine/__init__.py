"""Recalculates chosen cells of a workbook.

References, arrays, spills and the everyday functions are evaluated here, and the other
functions by the `formulas` package. What cannot be computed for certain is `Unknown`.
"""

from collections.abc import Iterable
from pathlib import Path
from zipfile import ZipFile

from skilltax.workbook.formula_engine import functions as functions
from skilltax.workbook.formula_engine.book import EngineBook
from skilltax.workbook.formula_engine.engine import Engine, unknown
from skilltax.workbook.formula_engine.prefixes import missing_prefixes
from skilltax.workbook.formula_engine.scalars import EPOCH
from skilltax.workbook.values import Cell, Unknown, Value

__all__ = ["calculate", "missing_prefixes"]


def calculate(path: Path, cells: Iterable[Cell]) -> dict[Cell, Value | Unknown]:
    """The value of each cell, without the results that the file stores for its formulas."""
    wanted = list(cells)
    try:
        with ZipFile(path) as archive:
            book = EngineBook(archive)
            EPOCH.set(book.epoch)
            return Engine(book).calculate(wanted)
    except Exception as error:
        return dict.fromkeys(wanted, unknown(error))
