"""Rounding, on the 15 decimal digits that Excel shows."""

import math
from decimal import ROUND_DOWN, ROUND_HALF_UP, ROUND_UP, Context, Decimal
from functools import partial

from skilltax.workbook.formula_engine.registry import define, function
from skilltax.workbook.formula_engine.scalars import NUM, require, shown

_WIDE = Context(prec=700)


def rounded(value: float, digits: int = 0, mode: str = ROUND_HALF_UP) -> Decimal:
    step = Decimal(1).scaleb(-max(-308, min(digits, 308)))
    return Decimal(f"{value:.15g}").quantize(step, mode, _WIDE)


def _round(mode: str, value: float, digits: int = 0) -> float:
    return float(rounded(value, digits, mode))


@function("MROUND", "nn")
def to_multiple(value: float, step: float) -> float:
    require(value * step >= 0, NUM)
    return shown(float(rounded(value / step)) * step) if step else 0.0


@function("CEILING", "nn")
def ceiling(value: float, step: float) -> float:
    require(not value > 0 > step, NUM)
    return shown(math.ceil(shown(value / step)) * step) if step else 0.0


@function("FLOOR", "nn")
def floor(value: float, step: float) -> float:
    require(not value > 0 > step, NUM)
    return shown(math.floor(shown(value / step)) * step) if value else 0.0


define("ROUND", "ni", partial(_round, ROUND_HALF_UP))
define("ROUNDUP", "ni", partial(_round, ROUND_UP))
define("ROUNDDOWN TRUNC", "ni", partial(_round, ROUND_DOWN))
define("INT", "n", lambda value: math.floor(shown(value)))
define("ABS", "n", abs)
define("MOD", "nn", lambda value, divisor: value % divisor)
define("QUOTIENT", "nn", lambda value, divisor: math.trunc(value / divisor))
