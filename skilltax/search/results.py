"""Search results as the agent reads them, the same for every back end."""

from collections.abc import Sequence
from dataclasses import dataclass

from skilltax.core import InputError

EXCERPT_CHARS = 2000
_LABEL_CHARS = 300
_MOST_RESULTS = 20


@dataclass(frozen=True)
class SearchResult:
    title: str
    excerpt: str
    url: str = ""


def check_count(results: int) -> None:
    if not 1 <= results <= _MOST_RESULTS:
        raise InputError(f"search_backend.results is {results}. Give 1 to {_MOST_RESULTS}.")


def as_text(results: Sequence[SearchResult]) -> str:
    blocks = []
    for number, result in enumerate(results, 1):
        title = f"[{number}] {result.title[:_LABEL_CHARS]}"
        lines = (title, result.url[:_LABEL_CHARS], result.excerpt.strip()[:EXCERPT_CHARS])
        blocks.append("\n".join(filter(None, lines)))
    return "\n\n".join(blocks) or "No results."
