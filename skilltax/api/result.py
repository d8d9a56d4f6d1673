"""What every verb returns, and how its progress reaches the caller."""

import json
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilltax.core.events import Listener, has_listener, send_events_to
from skilltax.core.places import shortened
from skilltax.formats.notices import notice
from skilltax.views import blocks
from skilltax.views.blocks import Block
from skilltax.views.progress_display import ProgressDisplay

PathLike = str | os.PathLike[str]
"""For a study: its name, its folder, or the result of a verb that worked on it."""


class Result(ABC):
    """The result of a verb. It prints as the command does, and shows as Markdown in a notebook."""

    @abstractmethod
    def _document(self) -> dict[str, Any]: ...

    @abstractmethod
    def outline(self) -> Iterable[Block]:
        """Return the headings, paragraphs and tables that the command prints."""

    def to_json(self) -> str:
        """Return what the command prints with `--json`."""
        return json.dumps(self._document(), indent=1)

    def to_dict(self) -> dict[str, Any]:
        """Return the command's JSON as a dictionary."""
        return dict(json.loads(self.to_json()))

    def to_markdown(self) -> str:
        return blocks.markdown(self.outline())

    def __repr__(self) -> str:
        return blocks.text(self.outline(), styled=False)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


@dataclass(frozen=True, repr=False)
class StudyResult(Result):
    """A result that can stand for its study in a later call."""

    study: Path

    def __fspath__(self) -> str:
        return str(shortened(self.study.absolute()))


def report_progress(on_event: Listener | None) -> AbstractContextManager[None]:
    """Send events to the caller's listener. Without one, only a notebook shows them."""
    if not has_listener():
        notice.cache_clear()  # a repeated call, as of a notebook's cell, warns again
    if on_event is None and not has_listener() and "ipykernel" in sys.modules:
        on_event = ProgressDisplay(bar=True)
    return send_events_to(on_event) if on_event else nullcontext()
