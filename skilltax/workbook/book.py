"""Read a workbook's stored values and formulas in one pass. Only workers import this."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.worksheet import _reader
from openpyxl.xml.constants import ARC_STYLE
from openpyxl.xml.functions import fromstring

from skilltax.core import InputError
from skilltax.formats.packed import oversize
from skilltax.workbook import limits
from skilltax.workbook.compare import GradedCell, Style
from skilltax.workbook.ranges import Area, area
from skilltax.workbook.values import Cell, ErrorValue

Place = tuple[int, int]


@dataclass
class Sheet:
    entries: dict[Place, GradedCell] = field(default_factory=dict)
    """Cells with a value, a formula or a date format."""
    arrays: dict[Place, Area] = field(default_factory=dict)
    """What each array formula fills."""

    def filled(self, place: Place) -> bool:
        entry = self.entries.get(place)
        return entry is not None and (entry.value is not None or entry.formula is not None)


class Book:
    """A workbook whose sheets are parsed when they are first needed."""

    def __init__(self, data: bytes) -> None:
        _check_size(data)
        reader: Any = ExcelReader(io.BytesIO(data), read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        self._reader = reader
        self._sheets: dict[str, Sheet] = {}
        self.archive: zipfile.ZipFile = reader.archive
        self.parts: dict[str, str] = {
            sheet.name: link.target
            for sheet, link in reader.parser.find_sheets()
            if link.target in reader.valid_files
        }
        """Where each sheet is in the archive, in the order of the tabs."""
        if not self.parts:
            raise InputError("it has no sheet")

    @property
    def from_excel(self) -> bool:
        """Excel saves its calculation chain, which libraries that write workbooks do not."""
        return "xl/calcChain.xml" in self.archive.namelist()

    @property
    def from_1904(self) -> bool:
        return bool(self._reader.wb.epoch.year == 1904)

    @cached_property
    def names(self) -> dict[str, str]:
        """What each defined name stands for, in any scope, by its name in capitals."""
        names: dict[str, str] = {}
        for name in self._reader.parser.defined_names.definedName:
            key = name.name.upper()
            names[key] = f"{names.get(key, '')},{name.value}"
        return names

    @cached_property
    def tables(self) -> dict[str, Area]:
        tables = {}
        for title, part in self.parts.items():
            links = get_rels_path(part)  # type: ignore[no-untyped-call]
            if links not in self._reader.valid_files:
                continue
            for link in get_dependents(self.archive, links):
                if link.Type.endswith("/table") and link.target in self._reader.valid_files:
                    table = fromstring(self.archive.read(link.target))
                    if found := area(title, table.get("ref", "")):
                        tables[table.get("displayName", "")] = found
        return tables

    def sheet(self, title: str) -> Sheet:
        if title not in self._sheets:
            self._sheets[title] = self._parse(title)
        return self._sheets[title]

    def formulas(self, title: str) -> Iterator[tuple[Cell, str]]:
        for place, entry in self.sheet(title).entries.items():
            if entry.formula:
                yield (title, *place), entry.formula

    @cached_property
    def _date_styles(self) -> dict[int, Style]:
        """Read here because openpyxl takes many seconds over a workbook with many named styles."""
        if ARC_STYLE not in self._reader.valid_files:
            return {}
        root = fromstring(self.archive.read(ARC_STYLE))
        own = root.iterfind("{*}numFmts/{*}numFmt")
        codes = BUILTIN_FORMATS | {int(f.get("numFmtId", 0)): f.get("formatCode", "") for f in own}
        styles: dict[int, Style] = {}
        for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
            code = codes.get(int(style.get("numFmtId", 0)), "")
            if is_date_format(code):
                styles[index] = "duration" if is_timedelta_format(code) else "date"
        return styles

    def _parse(self, title: str) -> Sheet:
        book, styles, sheet = self._reader.wb, self._date_styles, Sheet()
        with self.archive.open(self.parts[title]) as source:
            parser = _Parser(source, self._reader.shared_strings, data_only=True)
            for _, row in parser.parse():
                for cell in row:
                    value, style = _stored(cell), styles.get(cell["style_id"])
                    formula, place = cell.get("formula"), (cell["row"], cell["column"])
                    if value is None and not formula and not style:
                        continue
                    if formula and not isinstance(formula, str):
                        if filled := area(title, formula.ref or ""):
                            sheet.arrays[place] = filled
                        formula = getattr(formula, "text", None) or "=TABLE()"
                    cached = cell.get("cached", True)
                    sheet.entries[place] = GradedCell(value, style, book.epoch, formula, cached)
        for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
            if covered := area(title, merged.ref):
                _hide(sheet, covered)
        return sheet


class _Parser(_reader.WorkSheetParser):
    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        if element.find(_reader.FORMULA_TAG) is not None:
            cell["formula"] = self.parse_formula(element)  # type: ignore[no-untyped-call]
            empty_text = element.get("t") == "str" and element.find(_reader.VALUE_TAG) is not None
            cell["cached"] = cell["value"] is not None or empty_text
        return cell


def _stored(cell: dict[str, Any]) -> Any:
    value = cell["value"]
    if value is None:
        return None
    if cell["data_type"] == "e":
        return ErrorValue(value)
    return float(value) if cell["data_type"] == "n" else value


def _hide(sheet: Sheet, merged: Area) -> None:
    """Only the first cell of a merged area has a value."""
    cells = (merged.bottom - merged.top + 1) * (merged.right - merged.left + 1)
    if cells < len(sheet.entries):
        places = [(row, column) for _, row, column in merged.cells()]
    else:
        places = [place for place in sheet.entries if merged.holds(*place)]
    for place in places:
        if place != (merged.top, merged.left):
            sheet.entries.pop(place, None)


def _check_size(data: bytes) -> None:
    if excess := oversize(data, limits.UNPACKED_BYTES):
        raise InputError(f"it {excess}")
