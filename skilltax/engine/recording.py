"""Finished trials and their grades, as the rows and files of a study."""

import json
import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

from skilltax.core import Grade, Outcome, Trace
from skilltax.engine.trials import Trial
from skilltax.engine.worker import Finished
from skilltax.study.artifacts import save_diff, save_outcomes
from skilltax.study.attempts import LOST, as_attempt
from skilltax.study.schema import REPLY_CHARS
from skilltax.study.store import StudyWriter

_DETAIL_CHARS = 2000


def record_trials(study: StudyWriter, batch: Sequence[tuple[Trial, Finished]]) -> None:
    """Files first and rows second, so that a journalled trial is always whole."""
    outcomes = [(t.key, f.outcome, t.stack.harness_name, t.stack.pin.version) for t, f in batch]
    counts = save_outcomes(study.folder, outcomes)
    rows = [
        _trial_row(trial, finished) | {"run": study.run, "stored_files": count}
        for (trial, finished), count in zip(batch, counts, strict=True)
    ]
    study.trials.append(rows)
    study.attempts.append([as_attempt(row) for row in rows if row["status"] != "graded"])


def record_running(study: StudyWriter, batch: Iterable[tuple[Trial, float, Trace]]) -> None:
    """Enter attempts as lost, with their start and what they have used, in case they never end."""
    rows = [
        _trial_row(trial, Finished(trial.key, Outcome(trace=used), started, 0))
        for trial, started, used in batch
        if not trial.stack.pin.simulated
    ]
    study.attempts.append([as_attempt(row | {"status": LOST}) for row in rows], sync=False)


def record_grades(study: StudyWriter, grades: Sequence[tuple[str, str, Grade]]) -> None:
    """Each with its trial's key and the digest of its grading."""
    rows = []
    for key, grading, grade in grades:
        data = dict(grade.data)
        if isinstance(diff := data.pop("diff", None), str):
            save_diff(study.folder, key, diff)
        rows.append(
            {
                "key": key,
                "grading": grading,
                "passed": grade.passed,
                "score": _score(grade),
                "raw": grade.raw,
                "artifact": grade.artifact,
                "repeated": grade.repeated,
                "failed": grade.failed,
                "detail": grade.detail[:_DETAIL_CHARS],
                "data": json.dumps(data, default=str) if data else None,
                "time": time.time(),
            }
        )
    study.grades.append(rows)


def _score(grade: Grade) -> float | None:
    if grade.score is None and grade.passed is not None:
        return float(grade.passed)
    return _finite(grade.score)


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _trial_row(trial: Trial, finished: Finished) -> dict[str, Any]:
    outcome = finished.outcome
    trace, usage = outcome.trace, outcome.trace.usage
    return {
        "stack": trial.stack.name,
        "benchmark": trial.benchmark,
        "task": trial.task.id,
        "arm": trial.arm.name,
        "seed": trial.seed,
        "stream": trial.stream,
        "status": outcome.status,
        "fault": outcome.fault,
        "detail": outcome.detail[:_DETAIL_CHARS],
        "reply": outcome.reply[:REPLY_CHARS],
        "model": trace.model,
        "asked_model": trace.asked_model,
        "other_models": trace.other_models or None,
        "simulated": trial.stack.pin.simulated,
        "bodies_read": trace.bodies_read,
        "tool_calls": len(trace.tool_calls) if trace.steps else None,
        "searches": len(trace.searches),
        "failed_searches": sum(search.error is not None for search in trace.searches),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cached_tokens": usage.cached_tokens,
        "cache_write_tokens": trace.cache_write_tokens,
        "cost_usd": _finite(usage.cost_usd),
        "time": finished.started,
        "duration_sec": finished.duration_sec,
        "key": trial.key,
        "stack_digest": trial.stack.digest,
        "task_digest": trial.task.digest,
        "arm_digest": trial.arm.digest,
        "conditions": trial.conditions,
    }
