"""What skilltax's own exports state of a trial, beside the fields of their format."""

import re
from dataclasses import replace
from typing import get_args

from skilltax.core import Grade, Status
from skilltax.core.imported import ImportedTrial
from skilltax.importers.formats import files
from skilltax.importers.identity import ID, ID_PATTERN, ExportedTrial
from skilltax.traces.json_values import Json, count, string


def as_stated(trial: ImportedTrial, stated: Json) -> ImportedTrial:
    """With the names, the seed and the id that an export states for it."""
    if not (task := files.label(stated.get("task"))):
        return trial
    trial = replace(
        trial,
        task=task,
        arm=string(stated.get("arm")) or trial.arm,
        stack=string(stated.get("stack")) or None,
        benchmark=string(stated.get("benchmark")) or None,
        seed=count(stated.get("seed")),
    )
    run = string(stated.get(ID))
    return ExportedTrial(**vars(trial), id=run) if re.fullmatch(ID_PATTERN, run) else trial


def with_stated_result(trial: ImportedTrial, stated: Json) -> ImportedTrial:
    outcome = trial.outcome
    if stated.get("status") in get_args(Status):
        outcome = replace(outcome, status=stated["status"])
    passed, score = stated.get("passed"), files.number(stated.get("score"))
    passed = passed if isinstance(passed, bool) else None
    graded = outcome.status in ("graded", "limit") and (passed, score) != (None, None)
    return replace(trial, outcome=outcome, grade=Grade(passed, score) if graded else None)
