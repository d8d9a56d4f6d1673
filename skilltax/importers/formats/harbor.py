"""Harbor's trial folders, and any folder that holds them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path, PureWindowsPath

from skilltax.faults import limit
from skilltax.importers.formats import files
from skilltax.importers.formats.harbor_logs import filled, read_logs
from skilltax.importers.formats.names import nearest_arm, without_arm
from skilltax.importers.formats.verdicts import error, from_score, settled
from skilltax.records import Grade, InputError, Outcome, Usage
from skilltax.records.imported import ImportedTrial
from skilltax.traces.events import summed, total
from skilltax.traces.loose import Json, count, mapping, mappings, string

_RESULT, _CONFIG = "result.json", "config.json"
_LIMITS = re.compile(
    r"AgentTimeout|Context(?:Length|Window)Exceeded|Output(?:Length|Token)Exceeded"
)
_NAMED_PARENTS = 2
"""Above a trial are its job, and the folder of jobs that a user named."""


def read(path: Path) -> tuple[str, Iterator[ImportedTrial]] | None:
    if _is_result(path):
        return "harbor", iter([_trial(path, path.parent)])
    root = path.parent if files.has_keys(path, "n_total_trials", "stats") else path
    folders = files.find(root, _is_trial)
    if not (first := next(folders, None)):
        return None
    return "harbor", (_trial(folder / _RESULT, root) for folder in chain([first], folders))


def _is_result(path: Path) -> bool:
    """Older versions repeat every trial in the job's own result."""
    trial = path.suffix.lower() == ".json" and files.has_keys(
        path, "task_name", "trial_name", "task_checksum"
    )
    return trial and not files.has_keys(path, "n_total_trials")


def _is_trial(folder: Path) -> bool:
    return _is_result(folder / _RESULT) or files.has_keys(folder / _CONFIG, "trial_name", "task")


def _trial(path: Path, root: Path) -> ImportedTrial:
    folder = path.parent
    result = files.document(path) if _is_result(path) else _unfinished(folder)
    if not (task := files.label(result.get("task_name"))):
        raise InputError(f"{path} has no task_name. Restore it, or remove the trial's folder.")
    steps = mappings(result.get("step_results"))
    logs = read_logs(folder, [string(step.get("step_name")) for step in steps])
    agent = mapping(result.get("agent_info"))
    asked = string(mapping(mapping(result.get("config")).get("agent")).get("model_name"))
    model = string(mapping(agent.get("model_info")).get("name")) or asked.split("/", 1)[-1]
    stated = filled(_usage(result), summed([_usage(step) for step in steps]))
    trace = logs.outcome.trace
    trace = replace(trace, usage=filled(stated, trace.usage), model=model or trace.model)
    grade = _grade(result)
    ending = _ending(result, steps, logs.outcome, grade)
    outcome, grade, warnings = settled(ending, replace(logs.outcome, trace=trace), grade)
    version = string(agent.get("version"))
    return ImportedTrial(
        task,
        outcome,
        grade,
        arm=_arm(folder, root),
        benchmark=without_arm(string(result.get("source"))) or None,
        harness=string(agent.get("name")) or None,
        version=logs.version if version in ("", "unknown") else version,
        task_content=string(result.get("task_checksum")) or None,
        time=files.moment(result.get("started_at")),
        duration_sec=_duration(result) if not steps else total(map(_duration, steps)),
        warnings=tuple(dict.fromkeys([*warnings, *logs.warnings])),
    )


def _unfinished(folder: Path) -> Json:
    """A result for a trial that was killed before Harbor wrote one."""
    config = files.document(folder / _CONFIG)
    task = mapping(config.get("task"))
    return {
        "task_name": task.get("name") or PureWindowsPath(string(task.get("path"))).name,
        "source": task.get("source"),
        "config": config,
        "agent_info": {"name": mapping(config.get("agent")).get("name")},
        "exception_info": {"exception_message": f"The trial has no {_RESULT}: it never finished."},
    }


def _arm(folder: Path, root: Path) -> str | None:
    """A trial's own name is its task's, so it says nothing of the arm."""
    depth = max(len(folder.relative_to(root).parts), _NAMED_PARENTS)
    return nearest_arm(parent.name for parent in folder.absolute().parents[:depth])


def _usage(result: Json) -> Usage:
    """Zero tokens in and out is how some agents say that they did not count."""
    used = mapping(result.get("agent_result"))
    counts = [count(used.get(f"n_{kind}_tokens")) for kind in ("input", "output", "cache")]
    cost = files.quantity(used.get("cost_usd"))
    return (
        Usage(counts[0], counts[1], counts[2], cost)
        if any(counts)
        else Usage(cost_usd=cost or None)
    )


def _rewards(result: Json) -> Json:
    return mapping(mapping(result.get("verifier_result")).get("rewards"))


def _grade(result: Json) -> Grade | None:
    rewards = _rewards(result)
    reward = next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    grade = from_score(files.number(reward))
    return replace(grade, data={"rewards": dict(rewards)}) if grade and len(rewards) > 1 else grade


def _ending(result: Json, steps: list[Json], logged: Outcome, grade: Grade | None) -> Outcome:
    """Harbor's exception outranks the log, which a timeout leaves cut short."""
    raised = next(filter(None, (mapping(r.get("exception_info")) for r in [result, *steps])), None)
    if raised:
        kind = string(raised.get("exception_type"))
        said = ": ".join(filter(None, [kind, string(raised.get("exception_message"))]))
        if _LIMITS.search(kind):
            return limit(said)
        # The message may quote the whole prompt, so its words say nothing of the cause.
        return logged if logged.fault or logged.status == "limit" else error(said)
    if logged.status != "graded" or grade:
        return logged
    if len(names := list(_rewards(result))) > 1:
        return error(f"None of the rewards ({', '.join(names)}) is a number named 'reward'.")
    return error("The verifier gave no reward.")


def _duration(result: Json) -> float | None:
    phase = mapping(result.get("agent_execution"))
    start, end = (files.moment(phase.get(key)) for key in ("started_at", "finished_at"))
    return None if start is None or end is None else files.quantity(end - start)
