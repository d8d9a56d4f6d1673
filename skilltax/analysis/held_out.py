"""Which of a lift's tasks the builder of a library saw."""

from collections.abc import Iterable

from skilltax.analysis.report_input import Question
from skilltax.study.manifest import Manifest


def seen_by_arm(
    question: Question, tasks: Iterable[str], manifest: Manifest | None
) -> dict[str, set[str]]:
    """For each of the two arms that was built, those of `tasks` that its builder saw."""
    seen = {}
    for arm in filter(None, (question.control, question.treatment)):
        built = manifest.arm(question.stack, arm).built if manifest else None
        if built and question.benchmark in built.seen:
            seen[arm] = set(built.seen[question.benchmark]).intersection(tasks)
    return seen


def seen_tasks(
    question: Question, tasks: Iterable[str], manifest: Manifest | None
) -> list[str] | None:
    """Those that either builder saw. None when neither arm was built."""
    seen = seen_by_arm(question, tasks, manifest)
    return sorted(set().union(*seen.values())) if seen else None
