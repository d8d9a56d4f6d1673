"""Arithmetic, comparison and reference operators."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from skilltax.workbook.formula_engine.cells import ArrayValue, EngineArea, Union
from skilltax.workbook.formula_engine.registry import define, function
from skilltax.workbook.formula_engine.scalars import NULL, NUM, checked, rank, require
from skilltax.workbook.values import Value

COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}


def compare(test: Callable[[Any, Any], bool], left: Value, right: Value) -> bool:
    """A blank stands for 0, "" or FALSE, whichever suits the other side."""
    if left is None and isinstance(right, float | str | bool):
        left = type(right)()
    elif right is None and isinstance(left, float | str | bool):
        right = type(left)()
    return test(rank(left), rank(right))


@function("+", "nn")
def add(left: float, right: float) -> float:
    total = left + right
    return 0.0 if abs(total) < abs(left) * 1e-15 else total


@function("^ POWER", "nn")
def power(base: float, exponent: float) -> Any:
    require((base or exponent) and (base >= 0 or exponent.is_integer()), NUM)
    return base**exponent


def areas(*operands: Any) -> list[EngineArea]:
    for operand in operands:
        require(isinstance(checked(operand), EngineArea | Union))
    return [area for item in operands for area in (item if isinstance(item, Union) else [item])]


@function(":", "rr")
def span(start: Any, end: Any) -> EngineArea:
    sheets, tops, lefts, bottoms, rights = zip(*areas(start, end), strict=True)
    require(len(set(sheets)) == 1)
    return EngineArea(sheets[0], min(tops), min(lefts), max(bottoms), max(rights))


@function(" ", "rr")
def overlap(one: Any, other: Any) -> EngineArea:
    sheets, tops, lefts, bottoms, rights = zip(*areas(one, other), strict=True)
    require(len(set(sheets)) == 1)
    require(max(tops) <= min(bottoms) and max(lefts) <= min(rights), NULL)
    return EngineArea(sheets[0], max(tops), max(lefts), min(bottoms), min(rights))


@function("{", "|r")
def array(*items: Any) -> ArrayValue:
    if not isinstance(items[0], ArrayValue):
        return ArrayValue(list(items), len(items))
    require(len({row.width for row in items}) == 1)
    return ArrayValue.of([row.values for row in items])


for _sign, _test in COMPARISONS.items():
    define(_sign, "vv", partial(compare, _test))
define("-", "nn", lambda left, right: add(left, -right))
define("*", "nn", operator.mul)
define("/", "nn", operator.truediv)
define("&", "tt", operator.add)
define("u-", "n", lambda value: 0.0 - value)
define("%", "n", lambda value: value / 100)
define(",", "|r", lambda *operands: Union(areas(*operands)))
