"""The errors that reach a user as one message, without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class InputError(Exception):
    """Bad input. The message names the file or key, the cause and the fix. Exit code 2."""


class Stopped(Exception):
    """The work stopped early, and the same command resumes it. Exit code 3."""

    def __init__(self, message: str = "", result: Any = None) -> None:
        super().__init__(message)
        self.result = result
        """What the verb had found by then, if anything."""


class Problems:
    """Gathers bad input, so that a user learns of all of it at once."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error) not in self.messages:
                self.messages.append(str(error))

    def raise_any(self) -> None:
        if len(self.messages) > 1:
            items = "".join(f"\n- {message}" for message in self.messages)
            raise InputError(
                f"{len(self.messages)} things stand in the way. Nothing was run.{items}"
            )
        if self.messages:
            raise InputError(self.messages[0])


def suggest(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """A sentence for an error message: the nearest choice, or else the list of them."""
    names = sorted({prefix + choice for choice in choices})
    by_folded = {name.removeprefix(prefix).casefold(): name for name in names}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    more = ", ..." if len(names) > 20 else "."
    return f"Choose from: {', '.join(names[:20])}{more}" if names else "There are none."
