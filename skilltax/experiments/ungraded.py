"""Trials that are run for their trace or their reply, and that neither pass nor fail."""

from collections.abc import Iterable
from dataclasses import replace

from skilltax.core import Aids, Grade, Outcome, Rubric, Task, TaskSet
from skilltax.engine.grading import Grading
from skilltax.engine.runner import RunSettings

UNGRADED = Rubric("ungraded")


class _NoVerdict:
    version = "1"

    def grade(self, task: Task, outcome: Outcome, aids: Aids) -> Grade:
        return Grade(None)


def without_grading(rules: RunSettings, tasks: Iterable[Task]) -> RunSettings:
    """The rules for tasks whose rubric is `UNGRADED`."""
    grading = Grading({UNGRADED.grader: _NoVerdict()}, rules.grading.sandbox)
    distinct = tuple({task.digest: task for task in tasks}.values())
    return replace(rules, grading=grading, benchmarks=[TaskSet(UNGRADED.grader, distinct)])


def also_ungraded(rules: RunSettings) -> RunSettings:
    """The rules for a mix of such tasks and others, each graded by its own rubric."""
    graders = {**rules.grading.graders, UNGRADED.grader: _NoVerdict()}
    return replace(rules, grading=replace(rules.grading, graders=graders), benchmarks=[])
