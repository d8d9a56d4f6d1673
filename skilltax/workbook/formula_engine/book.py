"""Reads what a calculation needs from a workbook, one sheet at a time.

openpyxl would load every sheet and style, turn serial numbers into dates, and lose the mark on
formulas that spill.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from skilltax.workbook.formula_engine.cells import EngineSheet, Extent, Formula, Spot, affordable
from skilltax.workbook.formula_engine.scalars import Unsupported, serial
from skilltax.workbook.formula_engine.syntax import column_number
from skilltax.workbook.values import ErrorValue, Unknown, Value


@dataclass(frozen=True)
class ExcelTable:
    sheet: str
    start: Spot
    end: Spot
    headers: int
    totals: int
    columns: list[str]
    filtered: bool


class EngineBook:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self.extent = Extent()
        self.loaded: dict[str, EngineSheet] = {}
        main = next(self._related("", "officeDocument"))
        root, self._main = self._xml(main), main
        self._parts = {key: target for key, _, target in self._links(main)}
        sheets = root.findall("{*}sheets/{*}sheet")
        self._sheets = {s.attrib["name"].lower(): s for s in sheets}
        self.titles = list(self._sheets)
        self._external = root.findall("{*}externalReferences/{*}externalReference")
        self.epoch = 1462 if _flag(root.find("{*}workbookPr"), "date1904") else 0
        settings = root.find("{*}calcPr")
        if settings is not None and settings.get("fullPrecision") in ("0", "false"):
            raise Unsupported("the workbook calculates with precision as displayed")
        self.names: dict[tuple[str | None, str], Formula] = {}
        for name in root.iterfind("{*}definedNames/{*}definedName"):
            scope = name.get("localSheetId")
            if scope is None or int(scope) < len(sheets):
                owner = None if scope is None else self.titles[int(scope)]
                self.names[owner, name.attrib["name"].upper()] = Formula(name.text or "", (1, 1))

    def has(self, title: str) -> bool:
        return title.lower() in self._sheets or bool(re.match(r"\[\d+\]", title))

    def sheet(self, title: str) -> EngineSheet:
        key = title.lower()
        if key not in self.loaded:
            if not self.has(key):
                raise Unsupported(f"there is no sheet named {title!r}")
            sheet = self._read(key) if key in self._sheets else self._read_link(key)
            for spot in (*sheet.constants, *sheet.owners):
                self.extent.include(*spot)
            sheet.reset()
            self.loaded[key] = sheet
        return self.loaded[key]

    @cached_property
    def tables(self) -> dict[str, ExcelTable]:
        found = {}
        for title, sheet in self._sheets.items():
            for root in map(self._xml, self._related(self._part(sheet), "table")):
                columns = root.iterfind("{*}tableColumns/{*}tableColumn")
                found[(root.get("displayName") or root.attrib["name"]).upper()] = ExcelTable(
                    title,
                    *_corners(root.attrib["ref"]),
                    headers=int(root.get("headerRowCount", 1)),
                    totals=int(root.get("totalsRowCount", 0)),
                    columns=[_unescape(c.attrib["name"]).lower() for c in columns],
                    filtered=root.find("{*}autoFilter/{*}filterColumn/*") is not None,
                )
        return found

    @cached_property
    def _strings(self) -> list[str]:
        parts = self._related(self._main, "sharedStrings")
        return [_string(item) for name in parts for item in self._xml(name)]

    def _read(self, key: str) -> EngineSheet:
        entry = self._sheets[key]
        sheet = EngineSheet(entry.attrib["name"], self.extent)
        shared: dict[str | None, Formula] = {}
        row = 0
        with self._archive.open(self._part(entry)) as stream:
            for _, element in iterparse(stream):
                if element.tag.endswith("}row"):
                    row = int(element.get("r", row + 1))
                    self._read_row(sheet, element, row, shared)
                    element.clear()
                elif element.tag.endswith("}autoFilter") and element.find("*/*") is not None:
                    start, end = _corners(element.attrib["ref"])
                    sheet.filtered.append(range(start[0], end[0] + 1))
        tables = [t for t in self.tables.values() if t.sheet == key and t.filtered]
        sheet.filtered += [range(t.start[0], t.end[0] + 1) for t in tables]
        for (row, column), formula in sheet.formulas.items():
            height, width = formula.block or (1, 1)
            affordable(height, width)
            for spot in ((row + i, column + j) for i in range(height) for j in range(width)):
                if spot == (row, column) or spot not in sheet.formulas:
                    sheet.owners[spot] = row, column
                    sheet.constants.pop(spot, None)
        return sheet

    def _read_row(
        self, sheet: EngineSheet, element: Element, row: int, shared: dict[str | None, Formula]
    ) -> None:
        if _flag(element, "hidden"):
            sheet.hidden.add(row)
        space, column = element.tag.removesuffix("row"), 0
        for cell in element:
            address = cell.get("r")
            column = column_number(address.rstrip("0123456789")) if address else column + 1
            if len(cell) == 0:
                continue
            spot, code = (row, column), cell.find(space + "f")
            if code is None or (not code.text and code.get("t", "normal") == "normal"):
                value = self._value(cell, space) if code is None else Unknown("an empty formula")
                if value is not None:
                    sheet.constants[spot] = value
                continue
            formula = Formula(_unescape(code.text or ""), spot)
            if code.get("t") in ("array", "dataTable"):
                start, end = _corners(code.attrib["ref"])
                formula.block = end[0] - start[0] + 1, end[1] - start[1] + 1
                formula.dynamic = "cm" in cell.attrib
            elif code.get("t") == "shared":
                if code.text:
                    shared[code.get("si")] = formula
                formula = shared.get(code.get("si"), formula)
            sheet.formulas[spot] = formula

    def _value(self, cell: Element, space: str) -> Value | Unknown:
        kind, stored = cell.get("t", "n"), cell.findtext(space + "v")
        if kind == "inlineStr":
            inline = cell.find(space + "is")
            return None if inline is None else _string(inline)
        if kind == "str":
            return _unescape(stored or "")
        if not stored:
            return None
        if kind == "n":
            return float(stored)
        if kind == "s":
            return self._strings[int(stored)]
        if kind == "b":
            return stored in ("1", "true")
        if kind == "d":
            if not re.match(r"\d{4}-", stored):
                return Unknown("a time stored as text")
            at = datetime.fromisoformat(stored)
            seconds = at.hour * 3600 + at.minute * 60 + at.second + at.microsecond / 1e6
            return serial(at.year, at.month, at.day) + seconds / 86400
        return Unknown("a picture or linked value") if cell.get("vm") else ErrorValue(stored)

    def _read_link(self, key: str) -> EngineSheet:
        """A sheet of another workbook, as far as this one keeps a copy."""
        index, _, title = key[1:].partition("]")
        sheet = EngineSheet(key, self.extent)
        if 0 < int(index) <= len(self._external):
            root = self._xml(self._part(self._external[int(index) - 1]))
            titles = [name.get("val", "").lower() for name in root.iterfind(".//{*}sheetName")]
            for data in root.iterfind(".//{*}sheetData"):
                if titles[int(data.attrib["sheetId"])] == title:
                    for cell in data.iterfind("{*}row/{*}cell"):
                        spot = _corners(cell.attrib["r"])[0]
                        sheet.constants[spot] = self._value(cell, cell.tag.removesuffix("cell"))
        if not sheet.constants:
            raise Unsupported(f"the linked sheet {title!r} is in another workbook")
        return sheet

    def _xml(self, name: str) -> Element:
        return fromstring(self._archive.read(name))

    def _part(self, element: Element) -> str:
        return self._parts[next((v for k, v in element.items() if k.endswith("}id")), "")]

    def _links(self, name: str) -> Iterator[tuple[str, str, str]]:
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", file + ".rels")
        if listing in self._archive.namelist():
            for link in self._xml(listing):
                target = posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))
                yield link.attrib["Id"], link.attrib["Type"], target.lstrip("/")

    def _related(self, name: str, kind: str) -> Iterator[str]:
        return (target for _, uri, target in self._links(name) if uri.endswith("/" + kind))


def _flag(element: Element | None, name: str) -> bool:
    return element is not None and element.get(name) in ("1", "true")


def _corners(area: str) -> tuple[Spot, Spot]:
    spots = [(int(r), column_number(c)) for c, r in re.findall(r"([A-Za-z]+)\$?(\d+)", area)]
    return spots[0], spots[-1]


def _string(item: Element) -> str:
    runs = (part for part in item if not part.tag.endswith("}rPh"))
    return _unescape("".join(t.text or "" for r in runs for t in r.iter() if t.tag.endswith("}t")))


def _unescape(value: str) -> str:
    if "_x" not in value:
        return value
    return re.sub(r"_x([0-9A-Fa-f]{4})_", lambda match: chr(int(match[1], 16)), value)
