"""Ctrl-C as a request, so that a trial that was paid for is never dropped half stored."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

_ECHO_SEC = 0.2
"""A wrapper such as `uv run` may pass on a signal that the terminal has already delivered."""


@dataclass
class Interrupts:
    drain: bool = False
    """Start no more trials, and wait for those that run: the first Ctrl-C."""
    abandon: bool = False
    """Do not wait: a second Ctrl-C, or SIGTERM."""
    _first: float = 0.0

    def _receive(self, number: int, _frame: object) -> None:
        if not self.drain:
            self.drain, self._first = True, monotonic()
        if number == signal.SIGTERM or monotonic() - self._first > _ECHO_SEC:
            self.abandon = True


@contextmanager
def catching() -> Iterator[Interrupts]:
    interrupts = Interrupts()
    main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
    before = {number: signal.signal(number, interrupts._receive) for number in numbers}
    try:
        yield interrupts
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
