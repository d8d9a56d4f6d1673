"""The `compare` verb."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from skilltax.analysis.compare import sources
from skilltax.analysis.compare.model import LiftChanges
from skilltax.api.result import PathLike, Result
from skilltax.views import compare as views
from skilltax.views.blocks import Block


@dataclass(frozen=True, repr=False)
class CompareResult(Result):
    changes: LiftChanges

    def _document(self) -> dict[str, Any]:
        return views.document(self.changes)

    def outline(self) -> Iterator[Block]:
        return views.outline(self.changes)


def compare(
    *sides: PathLike, control: str | None = None, columns: Mapping[str, str] | None = None
) -> CompareResult:
    """Show how a lift changed across stacks or library versions.

    Args:
        sides: Two studies or tables, the earlier first; or one, with two of its stacks or arms.
        control: The arm that every lift is measured against.
        columns: A table's own name for each of our columns.

    Raises:
        InputError: A side cannot be read, or the two have nothing to compare.
    """
    return CompareResult(sources.compare([os.fspath(side) for side in sides], control, columns))
