"""`sandbox=none`: a fresh workspace and HOME, with the rest of the host within reach."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from skilltax.core import Box, File, Folder
from skilltax.sandbox import python
from skilltax.sandbox.box import DISK_MB, PROCESSES, HostBox, check_caps, scratch
from skilltax.sandbox.workspace import Workspace


@dataclass(frozen=True)
class NoSandbox:
    memory_mb: int = 4096
    """The resident memory of the agent and its children together."""
    packages: tuple[str, ...] = ()
    """pip requirements for the agent's Python, which always has openpyxl."""
    disk_mb: int = DISK_MB
    """What the agent may write to its workspace and HOME."""
    processes: int = PROCESSES
    """How many processes the agent may have at once."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "packages", python.requirements(self.packages))
        check_caps(memory_mb=self.memory_mb, disk_mb=self.disk_mb, processes=self.processes)

    @property
    def kind(self) -> str:
        return "none"

    @property
    def keyed(self) -> tuple[str, ...]:
        return self.packages

    def exposes(self, path: Path) -> bool:
        return True

    def check(self) -> None:
        with self.open(()) as box:
            python.check(box)

    @contextmanager
    def open(
        self, files: Iterable[File], folders: Iterable[Folder] = (), deleted: Iterable[str] = ()
    ) -> Iterator[Box]:
        with scratch() as root:
            workspace = Workspace(root / "workspace", files, folders, deleted)
            venv = python.environment(self.packages)
            yield HostBox(root, workspace, self.memory_mb, venv, self.disk_mb, self.processes)
