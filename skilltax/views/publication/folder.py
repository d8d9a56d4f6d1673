"""Where figures and tables are saved."""

import os
from collections.abc import Mapping
from pathlib import Path

from skilltax.core import InputError
from skilltax.study.durable import replacing


def save(files: Mapping[str, bytes], folder: Path, source: str) -> list[Path]:
    """Touches no other file, and never the `source` of the report."""
    paths = [folder / name for name in files]
    for path in paths:
        if os.path.realpath(path) == os.path.realpath(source):
            raise InputError(f"{path} is the report's source. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            with replacing(path) as stream:
                stream.write(files[path.name])
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot write in {folder}: {cause}. Choose another folder.") from None
    return paths
