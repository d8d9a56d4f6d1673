"""Folders in the cache that are made once, by whichever process needs them first."""

import shutil
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess

from filelock import FileLock

from skilltax.core import InputError


def build_once(folder: Path, build: Callable[[Path], None]) -> Path:
    """`build` fills a draft that then becomes the folder, so a folder that exists is whole."""
    try:
        if folder.is_dir():
            return folder
        draft = folder.with_name(f"{folder.name}.draft")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                shutil.rmtree(draft, ignore_errors=True)  # left by a killed process
                try:
                    draft.mkdir()
                    build(draft)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"Cannot build {folder}: {error}. Set SKILLTAX_CACHE to a writable folder with room."
        ) from None
    return folder


def last_words(ended: CompletedProcess[bytes]) -> str:
    """The end of what a failed program said, as one sentence."""
    text = (ended.stderr.strip() or ended.stdout.strip()).decode(errors="replace")
    return f"{' '.join(text.split())[-600:].rstrip('.') or f'exit code {ended.returncode}'}."
