"""How trials are turned into verdicts."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from skilltax.stats.lift import Interval
from skilltax.stats.multiplicity import Correction


@dataclass(frozen=True)
class ReportSettings:
    interval: Interval = "auto"
    """The lift's interval. `auto` is `newcombe` for one seed and `t` with repeats."""
    correction: Correction = "holm"
    """How p is adjusted for many comparisons."""
    family: Annotated[int, Field(ge=1)] | None = None
    """How many comparisons to correct for. By default, those in the report."""
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    """The significance level. Intervals cover the rest."""
    margin: Annotated[float, Field(ge=0, le=100)] | None = None
    """The loss, in points, that can be tolerated."""
    published: Literal["paper"] | None = None
    """Whose published figures to set beside these."""
