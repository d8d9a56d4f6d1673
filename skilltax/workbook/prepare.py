"""A copy of a workbook for an engine: with no stored results, so that it cannot repeat one."""

import html
import io
import re
import zipfile
from functools import partial

from skilltax.workbook.book import Book
from skilltax.workbook.formula_engine import missing_prefixes
from skilltax.workbook.ranges import Area, area

_CELL = re.compile(r"<((?:\w+:)?c)(\s[^<>]*)?(?<!/)>(.*?)</\1>", re.DOTALL)
_FORMULA = re.compile(r"(<(?:\w+:)?f\b[^<>]*>)(?:(?<!/>)([^<]*)(</[^<>]*>))?")
_ARRAY = re.compile(r"""<(?:\w+:)?f\b(?=[^<>]*\bt=["']array)[^<>]*\bref=["']([^"']+)""")
_PLACE = re.compile(r"""\br=["']([^"']+)""")
_TYPE = re.compile(r"""\s(?:t|vm)=["'][^"']*["']""")
_QUOTED = r""""(?:[^"]|"")*"|'(?:[^']|'')*'"""
_CALL = re.compile(rf"{_QUOTED}|(?<![\w.])([\w.]+)\(")
_THIS_ROW = re.compile(rf"{_QUOTED}|([\w.]*)\[@(\[[^]]*\](?::\[[^]]*\])?|[^]]+)\]")


def without_results(book: Book) -> bytes:
    titles = {part: title for title, part in book.parts.items()}
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as archive:
        for part in dict.fromkeys(book.archive.namelist()):
            data = book.archive.read(part)
            if part in titles:
                data = _strip_sheet(book, titles[part], data.decode()).encode()
            archive.writestr(part, data)
    return copy.getvalue()


def _strip_sheet(book: Book, title: str, xml: str) -> str:
    if not _FORMULA.search(xml):
        return xml
    arrays = [box for ref in _ARRAY.findall(xml) if (box := area(title, ref))]
    arrays = [box for box in arrays if (box.top, box.left) != (box.bottom, box.right)]
    return _CELL.sub(partial(_strip_cell, book, title, arrays), xml)


def _strip_cell(book: Book, title: str, arrays: list[Area], cell: re.Match[str]) -> str:
    tag, attributes, content = cell.groups("")
    formula = _FORMULA.search(content)
    if not formula and not arrays:
        return cell[0]
    place = _PLACE.search(attributes)
    here = area(title, place[1]) if place else None
    if formula:
        start, text, end = formula.groups("")
        if text and here:
            text = html.escape(_as_saved(book, html.unescape(text), here), quote=False)
        return f"<{tag}{_TYPE.sub('', attributes)}>{start}{text}{end}</{tag}>"
    if here and any(box.holds(here.top, here.left) for box in arrays):
        return f"<{tag}{_TYPE.sub('', attributes)}/>"
    return cell[0]


def _as_saved(book: Book, formula: str, here: Area) -> str:
    """A typed formula as Excel would save it, which is the form that engines know."""
    missing = missing_prefixes(formula)

    def prefixed(call: re.Match[str]) -> str:
        name = (call[1] or "").upper()
        if name not in missing:
            return call[0]
        return f"_xlfn._xlws.{name}(" if name in ("FILTER", "SORT") else f"_xlfn.{name}("

    def this_row(match: re.Match[str]) -> str:
        if not match[2]:
            return match[0]
        around = (name for name, box in book.tables.items() if box.overlap(here))
        columns = match[2] if match[2].startswith("[") else f"[{match[2]}]"
        return f"{match[1] or next(around, '')}[[#This Row],{columns}]"

    formula = _CALL.sub(prefixed, formula) if missing else formula
    return _THIS_ROW.sub(this_row, formula) if "[@" in formula else formula
