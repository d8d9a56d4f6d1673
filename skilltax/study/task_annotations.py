"""Records about one task of one comparison, which count only while their content is current."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from skilltax.core import InputError, digest
from skilltax.study.durable import replacing
from skilltax.study.manifest import Manifest


class TaskAnnotation(BaseModel):
    model_config = ConfigDict(frozen=True)

    stack: str
    benchmark: str
    control: str
    treatment: str
    task: str
    content: str
    """From `content_of`."""

    @property
    def names(self) -> tuple[str, str, str, str]:
        return self.stack, self.benchmark, self.control, self.treatment


R = TypeVar("R", bound=TaskAnnotation)


def content_of(manifest: Manifest, names: tuple[str, str, str, str], task: str) -> str | None:
    """A digest of all that a remark rests on."""
    stack, benchmark, *arms = names
    try:
        digests = [manifest.arm(stack, arm).digest for arm in arms]
        pins = manifest.benchmarks[benchmark].tasks[task]
        return digest(manifest.stacks[stack].digest, pins, digests)
    except KeyError:
        return None


def read_remarks(path: Path, kind: TypeAdapter[list[R]], manifest: Manifest, verb: str) -> list[R]:
    """`verb` is the one that writes the file."""
    try:
        stored = kind.validate_json(path.read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError:
        raise InputError(
            f"{path} is damaged. Delete it and repeat {verb}, which writes it again from the "
            "stored trials."
        ) from None
    return [r for r in stored if r.content == content_of(manifest, r.names, r.task)]


def write_remarks(path: Path, kind: TypeAdapter[list[R]], remarks: Iterable[R]) -> None:
    with replacing(path) as stream:
        stream.write(kind.dump_json(list(remarks), indent=1) + b"\n")
