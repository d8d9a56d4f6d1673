"""Where a library that `build` made came from, and which tasks its builder saw."""

from dataclasses import dataclass

from skilltax.core.content import digest
from skilltax.core.tasks import Task

REPLY_SCHEMA = "reply.schema.json"
"""A task with this file wants its reply to be one JSON value that fits the JSON Schema in it."""


def marks_of(task: Task) -> tuple[str, str]:
    """Two ways to know a task again: after a new id, and after a new wording."""
    inputs = sorted([*(file.digest for file in task.files), *(f.digest for f in task.folders)])
    return digest(task.prompt, inputs), digest(task.id, task.rubric.digest)


@dataclass(frozen=True)
class Built:
    creator: str
    stack: str
    """The one whose failures it was built from."""
    seen: frozenset[str]
    """The marks of the tasks that the builder saw."""
    for_this_stack: bool = False
    """The sweep builds one for each stack, so its name stands for other skills on another."""

    def saw(self, task: Task) -> bool:
        return not self.seen.isdisjoint(marks_of(task))
