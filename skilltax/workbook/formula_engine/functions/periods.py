"""Lengths of time between dates, and working days. `formulas` gets month ends wrong in these."""

import calendar
from collections.abc import Callable
from itertools import count, islice
from typing import Any

from skilltax.workbook.formula_engine.functions.dates import months_on, weekday
from skilltax.workbook.formula_engine.functions.totals import numbers
from skilltax.workbook.formula_engine.registry import define, function
from skilltax.workbook.formula_engine.scalars import NUM, civil, integer, require
from skilltax.workbook.values import Value


@function("DATEDIF", "iit")
def difference(start: int, end: int, unit: str) -> Any:
    require(start <= end, NUM)
    (y1, m1, d1), (y2, m2, d2) = civil(start), civil(end)
    months = (y2 - y1) * 12 + m2 - m1 - (d2 < d1)
    return {
        "d": end - start,
        "m": months,
        "y": months // 12,
        "ym": months % 12,
        "md": d2 - d1 + (d2 < d1) * calendar.monthrange(y2, m2 - 1 or 12)[1],
        "yd": months_on(False, end, -(months // 12 * 12)) - start,
    }.get(unit.lower(), NUM)


def _ends_february(year: int, month: int, day: int) -> bool:
    return (month, day) == (2, 28 + calendar.isleap(year))


@function("DAYS360", "iib")
def days360(start: int, end: int, european: bool = False) -> int:
    (y1, m1, d1), (y2, m2, d2) = civil(start), civil(end)
    d1 = 30 if not european and _ends_february(y1, m1, d1) else min(d1, 30)
    d2 = min(d2, 30) if european or d1 == 30 else d2
    return (y2 - y1) * 360 + (m2 - m1) * 30 + d2 - d1


@function("YEARFRAC", "iii")
def year_fraction(start: int, end: int, basis: int = 0) -> float:
    require(0 <= basis <= 4, NUM)
    start, end = sorted((start, end))
    early, late = civil(start), civil(end)
    if basis in (0, 4):
        days = days360(start, end, basis == 4)
        if basis == 0 and _ends_february(*early):
            days += 30 - late[2] if _ends_february(*late) else late[2] == 31
        return days / 360
    if basis != 1:
        return (end - start) / (360 if basis == 2 else 365)
    years = range(early[0], late[0] + 1)
    if len(years) == 1 or late > (early[0] + 1, *early[1:]):
        return (end - start) / (365 + sum(map(calendar.isleap, years)) / len(years))
    leap = any(calendar.isleap(year) and early <= (year, 2, 29) <= late for year in years)
    return (end - start) / (365 + leap)


def _working(weekend: Value, holidays: Any) -> Callable[[int], bool]:
    if isinstance(weekend, str):
        require(len(weekend) == 7 and set(weekend) <= {"0", "1"})
        free = {day for day, mark in enumerate(weekend) if mark == "1"}
    else:
        code = 1 if weekend is None else integer(weekend)
        require(1 <= code <= 7 or 11 <= code <= 17, NUM)
        free = {(code + 4) % 7, (code + 5) % 7} if code <= 7 else {(code - 5) % 7}
    off = set(map(int, numbers(holidays)))
    return lambda day: weekday(day, 3) not in free and day not in off


@function("NETWORKDAYS.INTL", "iiva")
def working_days(start: int, end: int, weekend: Value = None, holidays: Any = None) -> int:
    require(max(start, end) <= 2958465, NUM)
    days = sum(map(_working(weekend, holidays), range(min(start, end), max(start, end) + 1)))
    return days if start <= end else -days


@function("WORKDAY.INTL", "iiva")
def working_day(start: int, days: int, weekend: Value = None, holidays: Any = None) -> int:
    require(weekend != "1111111")
    require(start + days <= 2958465, NUM)
    step = 1 if days > 0 else -1
    ahead = filter(_working(weekend, holidays), count(start + step, step))
    return next(islice(ahead, abs(days) - 1, None)) if days else start


define("NETWORKDAYS", "iia", lambda start, end, off=None: working_days(start, end, None, off))
define("WORKDAY", "iia", lambda start, days, off=None: working_day(start, days, None, off))
