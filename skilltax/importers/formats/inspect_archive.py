"""Inspect's `.eval` files: a zip of JSON whose members are compressed with Zstandard."""

import copy
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skilltax.core import InputError, limits
from skilltax.formats.text import size
from skilltax.importers.formats import files
from skilltax.traces.events import embedded
from skilltax.traces.json_values import Json

_ZSTANDARD = 93
_HEADERS = ("header.json", "_journal/start.json")
"""A log that was cut short has only the second."""
_SAMPLE = re.compile(r"samples/.+_epoch_[0-9]+(?:\.json|/sample\.json)")
_CHUNK = re.compile(r"(.+)/(messages|attachments)/([0-9]{1,18})\.json")


def is_archive(path: Path) -> bool:
    if path.suffix.lower() == ".eval":
        return files.is_file(path)
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return False
    with _opened(path) as archive:
        return _HEADERS[1] in archive.NameToInfo


def header(path: Path) -> Json:
    with _opened(path) as archive:
        name = next((name for name in _HEADERS if name in archive.NameToInfo), _HEADERS[0])
        return files.json_object(_text(archive, name), f"{name} in {path}")


def samples(path: Path) -> Iterator[Json]:
    """A sample that was written twice is read in its last form."""
    with _opened(path) as archive:
        chunks: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for chunk in filter(None, map(_CHUNK.fullmatch, archive.NameToInfo)):
            chunks[chunk[1], chunk[2]][int(chunk[3])] = chunk[0]
        for name in filter(_SAMPLE.fullmatch, archive.NameToInfo):
            sample = files.json_object(_text(archive, name), f"{name} in {path}")
            if "message_refs" in sample:
                prefix = name.removesuffix("/sample.json")
                pool = _sequence(archive, chunks[prefix, "messages"])
                attached = _sequence(archive, chunks[prefix, "attachments"])
                sample = {
                    **sample,
                    "messages": [m for a, b in sample["message_refs"] for m in pool[a:b]],
                    "attachments": {str(index): text for index, text in enumerate(attached)},
                }
            yield sample


def _sequence(archive: zipfile.ZipFile, chunks: dict[int, str]) -> list[object]:
    """A large sample's items, from chunks that are named by the index of their first."""
    texts = (_text(archive, chunks[start]) for start in sorted(chunks))
    return [item for text in texts for item in embedded(f'{{"items":{text}}}')["items"]]


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError)
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (*damage, OSError, RuntimeError) as error:
        raise InputError(
            f"{path} cannot be read as an Inspect log: {error}. Copy it again, or remove it."
        ) from None


def _text(archive: zipfile.ZipFile, name: str) -> str:
    member = archive.getinfo(name)
    if member.file_size > limits.OUTPUT_FILE_BYTES:
        raise ValueError(f"{name} is over the limit of {size(limits.OUTPUT_FILE_BYTES)}")
    data = _unpacked(archive, member) if member.compress_type == _ZSTANDARD else archive.read(name)
    return data.decode(errors="replace")


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """`zipfile` lacks Zstandard before Python 3.14, so it hands the packed bytes to Arrow."""
    import pyarrow as pa

    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC  # it is that of the unpacked bytes
    with pa.CompressedInputStream(pa.BufferReader(archive.read(packed)), "zstd") as stream:
        data: bytes = stream.read(member.file_size)
    if zlib.crc32(data) != member.CRC:
        raise ValueError(f"{member.filename} is damaged")
    return data
