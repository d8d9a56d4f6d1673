"""Functions that build and reshape arrays."""

from collections import Counter
from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from typing import Any

from skilltax.workbook.formula_engine.cells import (
    ArrayValue,
    EngineArea,
    affordable,
    first,
    grid,
    part,
    shape,
)
from skilltax.workbook.formula_engine.registry import define, function
from skilltax.workbook.formula_engine.scalars import (
    CALC,
    NA,
    NUM,
    checked,
    integer,
    rank,
    require,
    truth,
)
from skilltax.workbook.formula_engine.scope import each
from skilltax.workbook.values import ErrorValue, Value


def _turned(operand: Any, turn: bool) -> ArrayValue:
    return grid(operand).transposed() if turn else grid(operand)


@function("FILTER", "aaa")
def filter_(source: Any, include: Any, spare: Any = None) -> Any:
    values, mask = grid(source), grid(checked(include))
    across = (mask.height, mask.width) != (values.height, 1)
    require(not across or (mask.height, mask.width) == (1, values.width))
    pairs = zip(_turned(values, across).rows(), mask.values, strict=True)
    if kept := [row for row, keep in pairs if truth(keep)]:
        return _turned(ArrayValue.of(kept), across)
    return CALC if spare is None else spare


def _ordered(source: ArrayValue, keys: list[tuple[list[Value], int]]) -> ArrayValue:
    places = list(range(source.height))
    for values, order in reversed(keys):
        require(order in (1, -1) and len(values) == source.height)
        places.sort(key=[rank(value) for value in values].__getitem__, reverse=order < 0)
        places.sort(key=[value is None for value in values].__getitem__)
    rows = source.rows()
    return ArrayValue.of([rows[place] for place in places])


def _integers(operand: Any) -> list[int]:
    return [1] if operand is None else [integer(value) for value in grid(operand).values]


@function("SORT", "aaab")
def sort(source: Any, by: Any = None, order: Any = None, across: bool = False) -> ArrayValue:
    values, columns, orders = _turned(source, across), _integers(by), _integers(order)
    require(all(1 <= column <= values.width for column in columns))
    orders *= len(columns) if len(orders) == 1 else 1
    keys = [(values.values[c - 1 :: values.width], o) for c, o in zip(columns, orders, strict=True)]
    return _turned(_ordered(values, keys), across)


@function("SORTBY", "a|a")
def sort_by(source: Any, *pairs: Any) -> ArrayValue:
    across = shape(checked(pairs[0]))[1] > 1
    orders = [_integers(order)[0] for order in (*pairs[1::2], None)]
    keys = [(grid(by).values, order) for by, order in zip(pairs[::2], orders, strict=False)]
    return _turned(_ordered(_turned(source, across), keys), across)


@function("UNIQUE", "abb")
def unique(source: Any, across: bool = False, once: bool = False) -> ArrayValue:
    rows = _turned(source, across).rows()
    keys = [tuple(map(rank, row)) for row in rows]
    earliest = dict(zip(reversed(keys), reversed(rows), strict=True))
    kept = [earliest[key] for key, count in Counter(keys).items() if count == 1 or not once]
    return _turned(ArrayValue.of(kept), across)


@function("SEQUENCE", "IINN")
def sequence(*given: Any) -> ArrayValue:
    height, width, start, step = (1 if v is None else v for v in (*given, None, None, None)[:4])
    require(height >= 0 and width >= 0)
    affordable(height, width)
    return ArrayValue([float(start + step * i) for i in range(height * width)], width)


def _cut(take: bool, source: Any, rows: int | None, columns: int | None = None) -> ArrayValue:
    def span(count: int | None) -> slice:
        if count is None:
            return slice(None)
        return slice(count) if take == (count >= 0) else slice(count, None)

    return ArrayValue.of([row[span(columns)] for row in grid(source).rows()[span(rows)]])


def _choose(across: bool, source: Any, *operands: Any) -> ArrayValue:
    rows = _turned(checked(source), across).rows()
    places = [place for operand in operands for place in _integers(operand)]
    require(all(0 < abs(place) <= len(rows) for place in places))
    return _turned(ArrayValue.of([rows[place - (place > 0)] for place in places]), across)


def padded(rows: list[list[Any]], filler: Value = NA, width: int = 0) -> ArrayValue:
    width = max(width, *map(len, rows))
    affordable(len(rows), width)
    return ArrayValue.of([row + [filler] * (width - len(row)) for row in rows])


def _stack(across: bool, *operands: Any) -> ArrayValue:
    return _turned(padded([row for one in operands for row in _turned(one, across).rows()]), across)


def _flatten(across: bool, source: Any, skip: int = 0, by_column: bool = False) -> ArrayValue:
    require(0 <= skip <= 3)
    kept = [
        value
        for value in _turned(source, by_column).values
        if not ((skip & 1 and value is None) or (skip & 2 and isinstance(value, ErrorValue)))
    ]
    return _turned(ArrayValue(kept), across)


def _wrap(across: bool, source: Any, size: int, filler: Value = NA) -> ArrayValue:
    require(1 in shape(source))
    require(size >= 1, NUM)
    values = grid(source).values
    rows = [values[i : i + size] for i in range(0, len(values), size)]
    return _turned(padded(rows, filler, size), across)


def _single(result: Any) -> Any:
    require(shape(result) == (1, 1), CALC)
    return first(result)


def _by(across: bool, source: Any, run: Callable[..., Any]) -> ArrayValue:
    source = source.clipped() if isinstance(source, EngineArea) and grid(source) else source
    lines = range(shape(source)[across])
    parts = (part(source, None, i) if across else part(source, i, None) for i in lines)
    return _turned(ArrayValue([_single(run(line)) for line in parts]), across)


def _elements(source: Any) -> ArrayValue:
    """The cells of an area stay references, so that a LAMBDA can ask where they are."""
    values = grid(source)
    if not isinstance(source, EngineArea):
        return values
    return ArrayValue(
        [EngineArea(source.sheet, *spot, *spot) for spot in source.clipped().spots()], values.width
    )


@function("MAP", "|a")
def map_(*operands: Any) -> ArrayValue:
    return each(lambda *items: _single(operands[-1](*items)), list(map(_elements, operands[:-1])))


@function("SCAN", "eaa")
def scan(start: Value, source: Any, run: Callable[..., Any]) -> ArrayValue:
    items = _elements(source)
    steps = accumulate(items.values, lambda total, item: _single(run(total, item)), initial=start)
    return ArrayValue(list(steps)[1:], items.width)


define("TRANSPOSE", "r", partial(_turned, turn=True))
define("TAKE", "aII", partial(_cut, True))
define("DROP", "aII", partial(_cut, False))
define("CHOOSEROWS", "|a", partial(_choose, False))
define("CHOOSECOLS", "|a", partial(_choose, True))
define("VSTACK", "|a", partial(_stack, False))
define("HSTACK", "|a", partial(_stack, True))
define("TOCOL", "aib", partial(_flatten, False))
define("TOROW", "aib", partial(_flatten, True))
define("WRAPROWS", "aie", partial(_wrap, False))
define("WRAPCOLS", "aie", partial(_wrap, True))
define("BYROW", "aa", partial(_by, False))
define("BYCOL", "aa", partial(_by, True))
define("REDUCE", "aaa", lambda start, source, run: reduce(run, _elements(source).values, start))
