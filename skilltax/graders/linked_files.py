"""An agent's files as a reader would open them, for graders that run nothing in a workspace."""

import posixpath
from dataclasses import replace

from skilltax.core import File, Outcome, Task

_MOST_HOPS = 8


def with_linked_files(task: Task, outcome: Outcome) -> list[File]:
    """Return the outputs, and a copy for each link that leads to one of them or to an input."""
    links = outcome.layout.links
    inputs = (file for file in task.files if file.path not in outcome.deleted)
    files = {file.path: file for file in (*inputs, *outcome.outputs)}
    linked = []
    for name in links:
        end = name
        for _ in range(_MOST_HOPS):
            if end in links:
                end = posixpath.normpath(posixpath.join(posixpath.dirname(end), links[end]))
        if end in files and end not in links:
            linked.append(replace(files[end], path=name))
    return [*outcome.outputs, *linked]
