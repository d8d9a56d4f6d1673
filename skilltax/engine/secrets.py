"""Grade what the agent wrote, although a study stores it with its secrets redacted."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace

from skilltax.core import Grade, Outcome
from skilltax.sandbox.environment import mark_of
from skilltax.study.manifest import Manifest


def passed_names(manifest: Manifest) -> set[str]:
    """Return the names of the variables that the study's stacks pass to their agents."""
    nodes = (stack.config.get("stack") or {} for stack in manifest.stacks.values())
    return {name for node in nodes if isinstance(node.get("env"), list) for name in node["env"]}


def grade_unredacted(
    grade: Callable[[Outcome], Grade], outcome: Outcome, names: Collection[str]
) -> Grade:
    """Grade the outcome with the values of these variables put back.

    What the grader then says is withheld, since it may quote a part of one.
    """
    marked = [
        name
        for name in names
        if mark_of(name) in outcome.reply
        or any(mark_of(name).encode() in file.data for file in outcome.outputs)
    ]
    if not marked:
        return grade(outcome)
    for name in marked:
        if not (value := os.environ.get(name, "").strip()):
            detail = f"the work held the value of {name}, which is not set now. Export it."
            return Grade(None, detail=detail, failed=True)
        mark, secret = mark_of(name), os.fsencode(value)
        outputs = [replace(f, data=f.data.replace(mark.encode(), secret)) for f in outcome.outputs]
        outcome = replace(outcome, reply=outcome.reply.replace(mark, value), outputs=tuple(outputs))
    detail = f"the grader's words are withheld, because the work held {', '.join(sorted(marked))}"
    return replace(grade(outcome), detail=detail, data={})
