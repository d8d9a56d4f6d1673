"""What one tool call does to files."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

_FILE = re.compile(
    r"(?:[\w.~*@+ /\[\]-]*/)?(?:[\w.*@+ -]*\.[A-Za-z]\w{0,11}|\.[a-z][\w-]*|[A-Z]\w*file|README)"
)


@dataclass
class Effects:
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    """The scripts that it starts."""
    imports: list[str] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)
    """Paths that it names without taking in their content."""
    checks: list[str] = field(default_factory=list)
    """The kinds of check that it is by nature, such as `test` or `lint`."""
    changes: bool = False
    """It changes something that has no content to compare, such as a folder or a file's mode."""
    content: str = ""
    """What it writes, where the call spells that out."""

    def add(self, other: "Effects", resolve: Callable[[str], str] = str) -> None:
        for name in ("reads", "writes", "runs", "imports", "lists"):
            getattr(self, name).extend(map(resolve, getattr(other, name)))
        self.checks += other.checks
        self.changes |= other.changes
        self.content += other.content


def is_file(word: str) -> bool:
    """Whether it looks like a file's path."""
    return len(word) < 300 and not word.startswith("-") and bool(_FILE.fullmatch(word))
