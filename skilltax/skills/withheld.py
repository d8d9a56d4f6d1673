"""What is never installed with a skill: answers, secrets and noise."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from skilltax.core import InputError
from skilltax.formats.documents import parse_json, parse_yaml
from skilltax.formats.text import decode

EVAL_FILES = ("evals.json", "eval.yaml", "eval.yml")

_NOISE = re.compile(
    r"\.(git|hg|svn|jj|venv|tox|nox|idea|vscode|hypothesis|ipynb_checkpoints|ds_store)"
    r"|\.(pytest|mypy|ruff)_cache|__pycache__|__macosx|node_modules|thumbs\.db|desktop\.ini"
    r"|\._.*|\.#.*|#.*#|~\$.*|\.~lock\..*|.*~|.*\.(pyc|pyo|swp|swo)|.*:zone\.identifier",
    re.IGNORECASE,
)
_ANSWERS = re.compile(
    r"\.?evals|(.*[._-])?(evals?|eval[_-](set|metadata|queries|results))\.(jsonl?|ya?ml)",
    re.IGNORECASE,
)
_RESULTS = re.compile(
    r"(benchmark|grading|timing|feedback)\.json|benchmark\.md|iteration-\d+", re.IGNORECASE
)
_SECRETS = re.compile(r"\.env(\.(?!example$|sample$|template$).*)?", re.IGNORECASE)
_PROMPTS = ("prompt", "question", "query")


class Said(NamedTuple):
    """The text of an evals file, by who gets it."""

    commands: str
    prompts: str = ""


def is_evals_folder(name: str) -> bool:
    return name.lower() in ("evals", ".evals")


def is_secret(name: str) -> bool:
    return bool(_SECRETS.fullmatch(name))


def is_noise_name(name: str) -> bool:
    return bool(_NOISE.fullmatch(name))


def is_noise(path: Path) -> bool:
    """Made by a tool or an editor, so that it would change an arm's key for no reason."""
    return (
        is_noise_name(path.name)
        or path.parts[-2:] == (".claude", "worktrees")
        or _holds(path, "pyvenv.cfg")
    )


def holds_answers(path: Path) -> bool:
    """Evals, or the results of running them, wherever they are kept."""
    return (
        bool(_ANSWERS.fullmatch(path.name))
        or _holds(path, "manifest.json", "trials.parquet")
        or _holds(path, "case.yaml", "graders")
        or _holds(path, "prompt.md", "graders")
        or (
            path.name.endswith("-workspace")
            and (_holds(path, "iteration-1") or _holds(path, "skill-snapshot"))
        )
    )


def is_reading(folder: Path) -> bool:
    """A folder of pages about evals, such as `references/evals`, and not of tests."""
    return (
        is_evals_folder(folder.name)
        and folder.parent.name.lower() in ("references", "reference", "templates")
        and not any(_holds(folder, name) for name in EVAL_FILES)
    )


def is_test_suite(folder: Path) -> bool:
    """A folder that is no skill and has an evals file, so that the rest are its fixtures."""
    return any(_holds(folder, name) for name in EVAL_FILES) and not _holds(folder, "SKILL.md")


def is_result(name: str) -> bool:
    """A name that marks skill-creator's results when it is beside a SKILL.md."""
    return bool(_RESULTS.fullmatch(name))


def said_in(eval_file: bytes, source: str) -> Said:
    """In any dialect. waza's eval.yaml has other keys in the place of `validators`."""
    is_json = source.lower().endswith(".json")
    text = eval_file.decode(errors="replace")
    try:
        text = decode(eval_file, source)
        read = parse_json(text, source) if is_json else parse_yaml(text, source, duplicates="last")
    except InputError:  # any file that it mentions may be a grader
        return Said(text if not is_json or "validators" in text.lower() else "")
    grading = ("validators",) if is_json else ("validators", "graders", "tasks")
    commands = _under(read, grading, but=("label", *_PROMPTS))
    return Said("\n".join(commands), "\n".join(_under(read, _PROMPTS)))


def grader_test(commands: str) -> Callable[[str], bool]:
    """Whether the commands name a file, given by its path from the folder of their evals."""
    words = {word.removeprefix("./") for word in re.findall(r"[\w./*+@-]+", commands)}
    words |= set(re.findall(r'"([^"]+)"', commands)) | set(re.findall(r"'([^']+)'", commands))
    words |= {f"{name.replace('.', '/')}.py" for name in re.findall(r"-m +([\w.]+)", commands)}
    return lambda path: _is_named(path, words)


def _is_named(path: str, words: Collection[str]) -> bool:
    return any(
        f"/{word}".endswith(f"/{path}")  # $SKILL/scripts/grade.py
        or path.endswith(f"/{word}")  # cd scripts && python grade.py
        or ((word.endswith("/") or word == "tests") and path.startswith(f"{word.rstrip('/')}/"))
        or ("/" in word and "*" in word and fnmatchcase(path, word))
        for word in words
    )


def _under(
    node: object, keys: Collection[str], but: Collection[str] = (), inside: bool = False
) -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            if (name := str(key).lower()) not in but:
                yield from _under(value, keys, but, inside or name in keys)
    elif isinstance(node, list):
        for item in node:
            yield from _under(item, keys, but, inside)
    elif inside and isinstance(node, str):
        yield node


def _holds(folder: Path, *names: str) -> bool:
    return all(os.path.lexists(folder / name) for name in names)
