"""Importing this package fills the table of functions."""

from skilltax.workbook.formula_engine.functions import (
    arrays,
    criteria,
    dates,
    formats,
    library,
    logic,
    lookup,
    operators,
    periods,
    rounding,
    strings,
    totals,
)

__all__ = [
    "arrays",
    "criteria",
    "dates",
    "formats",
    "library",
    "logic",
    "lookup",
    "operators",
    "periods",
    "rounding",
    "strings",
    "totals",
]
