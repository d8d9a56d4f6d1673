"""The paper's section of the report, as data."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class PaperFlips:
    tasks: int
    control_rate: float | None
    gains: float
    regressions: float
    lift: float | None


Recovery = Literal["table", "quoted", "derived"]


@dataclass(frozen=True)
class PublishedFigures(PaperFlips):
    source: Recovery


@dataclass(frozen=True)
class PublishedRow:
    """A comparison against no skills, beside the paper's of the same names."""

    stack: str
    benchmark: str
    library: str
    paper: PublishedFigures | None
    """None when its row could not be recovered."""
    customary: PaperFlips | None
    """None when the tasks have one grader only."""
    corrected: PaperFlips


@dataclass(frozen=True)
class Deviation:
    topic: str
    text: str


@dataclass(frozen=True)
class Published:
    source: str
    replication: Literal[False]
    rows: list[PublishedRow]
    paper_rows: int
    recovered_rows: int
    paper_gains: int
    paper_regressions: int
    """Over all of the paper's rows, as are `paper_gains`."""
    deviations: list[Deviation]
