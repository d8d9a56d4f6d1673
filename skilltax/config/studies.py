"""The study that a verb's STUDY names."""

import os
import shlex
from pathlib import Path

from skilltax.core import InputError
from skilltax.core.places import expanded
from skilltax.study.manifest import MANIFEST
from skilltax.study.store import find_study, is_study


def named_study(study: str | os.PathLike[str]) -> Path:
    """Resolve a study's name or path. Raise `InputError` for a table."""
    source = os.fspath(study)
    path = expanded(source)
    if path.name in (MANIFEST, "trials.parquet") and is_study(path.parent):
        return path.parent
    try:
        return find_study(source)
    except InputError:
        if not path.exists():
            raise
    if inside := sorted(str(folder) for folder in path.glob("*") if is_study(folder)):
        raise InputError(f"{path} is a folder of studies. Name one, such as {inside[0]}.")
    raise InputError(
        f"{path} is not a study: it has no {MANIFEST}. If it holds results from another tool, "
        f"make it one with: skilltax import {shlex.quote(str(path))} --study NAME"
    )
