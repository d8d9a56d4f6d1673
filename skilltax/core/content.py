"""Files held in memory, and the content hashes that key everything."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self, runtime_checkable


def digest(*parts: object) -> str:
    """128 bits of the SHA-256 of the parts as canonical JSON.

    Stored studies are keyed by this, so its output may never change.
    """
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class File:
    """A file's content, so that it can reach a worker that has no shared disk."""

    path: str
    """Relative, with forward slashes, and never leaving its folder."""
    data: bytes = field(repr=False)
    executable: bool = False

    @cached_property
    def digest(self) -> str:
        return digest(self.path, hashlib.sha256(self.data).hexdigest(), self.executable)


@dataclass(frozen=True)
class Layout:
    """What an agent left in its workspace besides the contents of files. Paths are relative."""

    links: Mapping[str, str] = field(default_factory=dict)
    """Each symbolic link's target. One into the workspace is relative."""
    folders: tuple[str, ...] = ()
    """The empty ones."""
    modes: Mapping[str, int] = field(default_factory=dict)
    """The permissions of each file that has other than the usual ones."""


@dataclass(frozen=True)
class Parcel:
    """Files on the driver's disk, of which a node of a cluster needs a copy."""

    root: Path
    names: tuple[str, ...] | None = None
    """Relative to the root, with links followed. None is the whole folder, with links kept."""

    @classmethod
    def of(cls, root: Path, paths: Iterable[Path]) -> Self:
        return cls(root, tuple(sorted({path.relative_to(root).as_posix() for path in paths})))


@runtime_checkable
class Portable(Protocol):
    """Something that names files on the driver's disk, and can work from a copy of them."""

    def parcel(self) -> Parcel:
        """Called on the driver."""

    def moved(self, root: Path) -> Self:
        """Called on a node, with the place of its copy. No key may change."""


@dataclass(frozen=True)
class Folder:
    """A folder of the host that is too large to hold in memory: a corpus, or a prepared repo."""

    path: str
    """Where it appears in the workspace. `.` is the workspace itself."""
    source: Path
    content: str
    """A digest of what it holds. It stands in for `source` in every key."""
    writable: bool = False
    """Each trial gets a copy. Otherwise it is mounted read-only."""
    omitted: tuple[str, ...] = field(default=(), kw_only=True)
    """Paths in a writable folder that no copy gets."""
    produced: str | None = field(default=None, kw_only=True)
    """A digest of what `setup` made of it. It is in no key, but trials pair only if it agrees."""
    revision: str | None = field(default=None, kw_only=True, compare=False)
    """The git commit that it was made from. `content` covers it."""

    @cached_property
    def digest(self) -> str:
        return digest(self.path, self.content, self.writable, *self.omitted)

    def parcel(self) -> Parcel:
        return Parcel(self.source)

    def moved(self, root: Path) -> Self:
        return replace(self, source=root)


def under(folder: Path, relative: str) -> Path:
    if relative.startswith("/") or ".." in relative.split("/"):
        raise ValueError(f"The path '{relative}' leaves its folder.")
    return folder / relative


def write_files(folder: Path, files: Iterable[File]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        path = under(folder, file.path)
        if path.parent != folder:
            path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.data)
        if file.executable:
            path.chmod(0o755)
