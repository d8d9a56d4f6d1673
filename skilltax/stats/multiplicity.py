"""Corrections for testing several comparisons at once."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from skilltax.core import InputError, suggest

Correction = Literal["holm", "bonferroni", "bh", "none"]


def adjust(
    ps: Sequence[float | None], method: Correction, family: int | None = None
) -> list[float | None]:
    """Adjusted p-values, in the order given. A None is not a test, and stays None.

    `family` counts tests made elsewhere too; those are taken to have p = 1.
    """
    tested = sorted((p, index) for index, p in enumerate(ps) if p is not None)
    if family is None:
        family = len(tested)
    elif family < len(tested):
        raise InputError(
            f"A family of {family} is smaller than the number of comparisons tested here. "
            f"Give a family of at least {len(tested)}, or leave it out."
        )

    values = np.array([p for p, _ in tested])
    ranks = np.arange(1, len(tested) + 1)
    match method:
        case "holm":
            values = np.maximum.accumulate(values * (family - ranks + 1.0))
        case "bonferroni":
            values = values * float(family)
        case "bh":
            values = np.minimum.accumulate((values * (family / ranks))[::-1])[::-1]
        case "none":
            pass
        case _:
            hint = suggest(method, get_args(Correction))
            raise InputError(f"There is no correction '{method}'. {hint}")

    adjusted: list[float | None] = [None] * len(ps)
    for (_, index), value in zip(tested, values, strict=True):
        adjusted[index] = min(float(value), 1.0)
    return adjusted
