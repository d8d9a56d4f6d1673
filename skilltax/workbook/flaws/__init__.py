"""Formulas that Excel would refuse or turn into an error, which a lenient engine may compute.

Only what is certain is a flaw. Only workers import this.
"""

import io
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from zipfile import ZipFile

from skilltax.workbook import book as stored
from skilltax.workbook.flaws.inspection import FlawFinding, inspect
from skilltax.workbook.formula_engine.book import EngineBook
from skilltax.workbook.formula_engine.engine import Engine
from skilltax.workbook.formula_engine.scalars import EPOCH
from skilltax.workbook.formula_engine.scope import Scope
from skilltax.workbook.ranges import cell_name
from skilltax.workbook.reach import dependants, sheets_in_reach
from skilltax.workbook.values import Cell, Flaw, Unknown, Value


def find(output: stored.Book, golden: bytes, cells: Sequence[Cell]) -> dict[Cell, Flaw]:
    """Those of the cells that have a flaw, or depend on a formula that has."""
    found = _new(EngineBook(output.archive), output, golden, cells)
    if not found:
        return {}
    own = {cell: finding.flaws[0] for cell, finding in found.items()}
    reasons = {cell: f"in {cell_name(cell)}, {flaw.reason}" for cell, flaw in own.items()}
    reached = dependants(output, cells, lambda cell, _: reasons.get(cell))
    return {cell: own.get(cell) or Flaw(reason) for cell, reason in reached.items()}


def calculate(
    output: stored.Book, golden: bytes, cells: Sequence[Cell]
) -> dict[Cell, Value | Unknown]:
    """The layer's results, with an error in place of each flaw."""
    book = EngineBook(output.archive)
    for (title, row, column), finding in _new(book, output, golden, cells).items():
        formulas = book.sheet(title).formulas
        formulas[row, column] = replace(formulas[row, column])  # it may be shared
        formulas[row, column].tree = finding.tree
    EPOCH.set(book.epoch)
    return Engine(book).calculate(list(cells))


def scan(
    book: EngineBook, archive: ZipFile, titles: Iterable[str], known: Container[str] = ()
) -> Iterator[tuple[Cell, FlawFinding]]:
    macros = any("vbaproject" in part.lower() for part in archive.namelist())
    for sheet in map(book.sheet, titles):
        for spot, formula in sheet.formulas.items():
            if finding := inspect(formula, Scope(book, sheet, *spot, True), macros, known):
                yield (sheet.title, *spot), finding


def _new(
    book: EngineBook, output: stored.Book, golden: bytes, cells: Sequence[Cell]
) -> dict[Cell, FlawFinding]:
    """A flaw that the golden has too may be none, such as a call to its author's add-in."""
    titles = sheets_in_reach(output, {title for title, _, _ in cells})
    if not any(scan(book, output.archive, titles)):
        return {}
    with ZipFile(io.BytesIO(golden)) as archive:
        model = EngineBook(archive)
        known = {f.reason for _, found in scan(model, archive, model.titles) for f in found.flaws}
    return dict(scan(book, output.archive, titles, known))
