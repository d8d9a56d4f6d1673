"""Lay skills out as their authors did, with the files that they link to."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from skilltax.core import Arm, File, Skill


class Tree:
    """Files by their paths, of which none is also the folder of another."""

    def __init__(self, files: Iterable[File] = ()) -> None:
        self.files: dict[str, File] = {}
        self._folders: set[str] = set()
        self.add(list(files))

    def add(self, files: Sequence[File]) -> bool:
        """Take all of them, or none if one clashes with what is there."""
        folders = {folder for file in files for folder in _folders(file.path)}
        if not folders.isdisjoint(self.files) or any(
            file.path in self._folders or self.files.get(file.path, file) != file for file in files
        ):
            return False
        self.files |= {file.path: file for file in files}
        self._folders |= folders
        return True


def moved(folder: str, files: Iterable[File]) -> list[File]:
    return [replace(f, path=posixpath.normpath(posixpath.join(folder, f.path))) for f in files]


def trees_of(skills: Sequence[Skill]) -> tuple[list[Tree], dict[str, int]]:
    """Return as few trees as hold the skills that link, and each one's tree by its folder."""
    trees: list[Tree] = []
    homes = {}
    for skill in skills:
        if linked := skill.linked:
            files = [*linked.files, *moved(linked.place, skill.files)]
            fitting = next((n for n, tree in enumerate(trees) if tree.add(files)), len(trees))
            if fitting == len(trees):
                trees.append(Tree(files))
            homes[skill.folder] = fitting
            for other in (other for other in skills if other.folder in linked.beside):
                trees[fitting].add(moved(f"{linked.place}/../{other.folder}", other.files))
    return trees, homes


def as_library(skills: Sequence[Skill], note: File) -> list[File]:
    """The files of a folder in which the links work. `note` goes beside the skills."""
    # A plugin that is one skill holds all that it needs.
    skills = [replace(s, linked=None) if s.linked and s.linked.place == "." else s for s in skills]
    trees, homes = trees_of(skills)
    tops = [f"part-{n + 1}" if len(trees) > 1 else "." for n in range(len(trees))]
    files = [
        file for top, t in zip(tops, trees, strict=True) for file in moved(top, t.files.values())
    ]
    shelves = [f"{tops[homes[s.folder]]}/{s.linked.place}/.." for s in skills if s.linked] or ["."]
    files += moved(shelves[0], Arm("", tuple(s for s in skills if not s.linked)).files)
    files += [file for shelf in shelves for file in moved(shelf, [note])]
    return list({file.path: file for file in files}.values())


def _folders(path: str) -> Iterator[str]:
    while (path := posixpath.dirname(path)).strip("/"):
        yield path
