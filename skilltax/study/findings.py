"""What `confirm` and `blame` found. A finding counts only while its content is current."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter

from skilltax.study.manifest import Manifest
from skilltax.study.task_annotations import TaskAnnotation, read_remarks, write_remarks

FINDINGS = "findings.json"

Direction = Literal["regression", "gain"]
Channel = Literal["description", "body", "bulk"]


class Cause(BaseModel):
    model_config = ConfigDict(frozen=True)

    status: Literal["resolved", "unresolved", "incomplete"]
    sets: list[list[str]] = []
    """Skills' folders. Each set is enough alone, and needs every one of its skills."""
    channel: Channel | None = None
    p: float | None = None
    deleted: list[str] = []
    """The culprits that the treatment lacks: their removal is the cause."""
    among: list[str] | None = None
    """The skills under suspicion, where that was not all of them."""

    @property
    def culprits(self) -> list[str]:
        return sorted({skill for skills in self.sets for skill in skills})


class Finding(TaskAnnotation):
    """One suspect of one comparison."""

    direction: Direction
    verdict: Literal["confirmed", "unconfirmed", "incomplete"]
    p: float | None
    control_passes: int
    control_trials: int
    treatment_passes: int
    treatment_trials: int
    cause: Cause | None = None


_LIST = TypeAdapter(list[Finding])


def read_findings(folder: Path, manifest: Manifest) -> list[Finding]:
    return read_remarks(folder / FINDINGS, _LIST, manifest, "confirm or blame")


def write_findings(folder: Path, findings: Iterable[Finding]) -> None:
    write_remarks(folder / FINDINGS, _LIST, findings)
