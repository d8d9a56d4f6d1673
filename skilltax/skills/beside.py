"""Find the instructions, hooks and agents that changed beside a library. No arm holds them."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from skilltax.skills.git import changed_since
from skilltax.skills.library import library_folder
from skilltax.skills.walk import real

_OF_A_PROJECT = (
    "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", ".mcp.json", "opencode.json",
    ".claude/CLAUDE.md", ".claude/settings.json", ".claude/agents/*", ".claude/commands/*",
    ".claude/hooks/*", ".claude/rules/*", ".codex/config.toml", ".codex/hooks.json",
    ".codex/agents/*", ".github/copilot-instructions.md", ".github/agents/*", ".github/hooks/*",
    ".opencode/agent*/*", ".opencode/plugin*/*",
)  # fmt: skip
_OF_A_PLUGIN = ("agents/*.md", "commands/*.md", "hooks/hooks.json")


def changed_beside_since(library: Path, ref: str) -> list[str]:
    """Return those that differ from a git commit, as paths from the top of the repository."""
    folder = real(library_folder(library))
    top, changed = changed_since(folder, ref)
    found = {
        path.relative_to(top).as_posix()
        for root in _roots(folder)
        if root.is_relative_to(top)
        for patterns in [_patterns(root)]
        for path in changed
        if path.is_relative_to(root)
        if any(fnmatchcase(path.relative_to(root).as_posix(), pattern) for pattern in patterns)
    }
    return sorted(found)


def changed_beside(library: Path, control: Path) -> list[str]:
    """Return those that differ between two libraries' surroundings."""
    ours, theirs = (_contents(real(library_folder(path))) for path in (library, control))
    changed = {key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key)}
    return sorted({name for _, name in changed})


def _roots(folder: Path) -> Iterator[Path]:
    """Yield the folders around a library and the plugins in it. A skill's own files are tested."""
    if not (folder / "SKILL.md").exists():
        yield folder
        yield from (skills.parent for skills in folder.glob("*/skills"))
    yield from folder.parents


def _patterns(root: Path) -> tuple[str, ...]:
    if not (root / "skills").is_dir():
        return _OF_A_PROJECT
    hooks = ("hooks/*",) if (root / "hooks/hooks.json").exists() else ()
    return (*_OF_A_PROJECT, *_OF_A_PLUGIN, *hooks)


def _contents(folder: Path) -> dict[tuple[bool, str], bytes]:
    """By whether it is inside the library, and its path from the plugin or project around it."""
    holder = next((up for up in (folder, folder.parent) if up.name == "skills"), folder / "skills")
    project = holder.parent.parent if holder.parent.name.startswith(".") else holder.parent
    roots = [root for root in _roots(folder) if root.is_relative_to(project)]
    return {
        (path.is_relative_to(folder), path.relative_to(project).as_posix()): path.read_bytes()
        for root in roots
        for pattern in _patterns(root)
        for path in root.glob(pattern.replace("/*", "/**/*"))
        if path.is_file()
    }
