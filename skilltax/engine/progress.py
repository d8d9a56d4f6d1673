"""Count a run's trials, and report the counts as events."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from skilltax.core.events import Progress, emit

_EVENT_SEC = 0.1


@dataclass
class Tally:
    """The counts of one run."""

    total: int = 0
    cached: int = 0
    finished: int = 0
    """Run just now, errors included."""
    running: int = 0
    grading: int = 0
    errors: int = 0
    tokens: int | None = None
    first_error: str = ""
    started: float = field(default_factory=time.monotonic)

    @property
    def done(self) -> int:
        return self.cached + self.finished

    def line(self) -> str:
        parts = [f"{self.done:,}/{self.total:,} done", f"{self.running} running"]
        if self.grading:
            parts.append(f"{self.grading:,} being graded")
        parts.append(f"{self.errors:,} error{'' if self.errors == 1 else 's'}")
        parts.append("tokens unknown" if self.tokens is None else f"{self.tokens:,} tokens")
        if self.finished and self.done < self.total:
            pace = (time.monotonic() - self.started) / self.finished
            parts.append(f"about {_clock(pace * (self.total - self.done))} left")
        return ", ".join(parts)


def _clock(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def report_tally(tally: Tally) -> Iterator[Callable[[], None]]:
    """Yield the function to call whenever the tally may have changed."""
    due = 0.0

    def send(last: bool = False) -> None:
        nonlocal due
        if last or time.monotonic() >= due:
            due = time.monotonic() + _EVENT_SEC
            counts = tally.done, tally.total, tally.running, tally.errors, tally.tokens
            emit(Progress(*counts, tally.line(), last))

    try:
        yield send
    finally:
        send(last=True)
