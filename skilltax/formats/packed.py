"""Tell a zip bomb from its directory, before any of it is unpacked."""

import io
import zipfile

from skilltax.core import limits
from skilltax.formats.text import size


def oversize(data: bytes, most_bytes: int) -> str | None:
    """How a workbook is past the limits. zipfile reads no more of a part than its stated size."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
    if len(parts) > limits.WORKBOOK_PARTS:
        return f"has over {limits.WORKBOOK_PARTS:,} parts"
    if sum(part.file_size for part in parts) > most_bytes:
        return f"unpacks to over {size(most_bytes)}"
    dense = (p.file_size for p in parts if p.file_size > limits.PACKING * p.compress_size)
    if sum(dense) > limits.DENSE_BYTES:
        return f"unpacks to over {limits.PACKING} times its size"
    return None
