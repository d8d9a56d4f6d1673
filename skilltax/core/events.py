"""How running work reports its progress. Nothing below the command line prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Message:
    """One line of news or one warning."""

    text: str


@dataclass(frozen=True)
class Progress:
    """The state of the trials that are being run. `last` marks the end of that batch."""

    done: int
    total: int
    running: int
    errors: int
    tokens: int | None
    text: str
    last: bool = False


Event = Message | Progress
Listener = Callable[[Event], None]

# Not a context variable, because threads that prepare tasks report too.
_listeners: list[Listener] = []


def emit(event: Event) -> None:
    for listener in _listeners[-1:]:
        listener(event)


def say(message: str) -> None:
    """Emit a message without its control characters, which may come from an agent."""
    emit(Message("".join(char for char in message if char.isprintable() or char == "\n")))


def has_listener() -> bool:
    return bool(_listeners)


@contextmanager
def send_events_to(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
