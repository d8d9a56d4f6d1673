"""Inspect's logs, as `.eval` or JSON, and folders of them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from skilltax.core import InputError, limits
from skilltax.core.imported import ImportedTrial
from skilltax.importers.formats import files, inspect_archive, inspect_samples
from skilltax.importers.formats.names import nearest_arm, without_arm
from skilltax.importers.formats.verdicts import noted
from skilltax.traces.json_values import Json, mapping, mappings, string

_SETUP = ("task", "task_args", "solver", "solver_args", "model_generate_config")


@dataclass(frozen=True)
class _Log:
    path: Path
    header: Json
    arm: str | None

    @property
    def spec(self) -> Json:
        return mapping(self.header.get("eval"))

    @property
    def benchmark(self) -> str:
        """The arms are often two tasks over one data set, which is what the ids belong to."""
        dataset = string(mapping(self.spec.get("dataset")).get("name"))
        return without_arm(dataset or string(self.spec.get("task")))

    @property
    def headline(self) -> Json:
        """The `scorer` and the `score` that sum the log up, if its task declared them."""
        if not (declared := mapping(self.spec.get("headline_metric"))):
            return {}
        results = mapping(self.header.get("results"))
        if resolved := mapping(results.get("headline")):
            return resolved
        if declared.get("scorer") or declared.get("score"):
            return declared
        for score in mappings(results.get("scores")):
            if string(declared.get("metric")) in mapping(score.get("metrics")):
                return {"scorer": score.get("scorer"), "score": score.get("name")}
        return {}

    @property
    def cell(self) -> tuple[str | None, ...]:
        return self.benchmark, self.arm, string(self.spec.get("model"))

    @property
    def setup(self) -> list[object]:
        return [mapping(self.header.get("plan")).get("steps"), *map(self.spec.get, _SETUP)]


def read(path: Path) -> tuple[str, Iterator[ImportedTrial]] | None:
    logs = [_log(found, path) for found in files.find(path, _is_log)]
    if not logs:
        return None
    # A retry keeps the task's id, and holds the finished samples of the attempts before it.
    logs.sort(key=lambda log: files.moment(log.spec.get("created")) or 0)
    latest = {(log.cell, string(log.spec.get("task_id")) or log.path): log for log in logs}
    kept = list(latest.values())
    _refuse_mixed(kept)
    left = ", ".join(sorted({log.path.name for log in logs} - {log.path.name for log in kept}))
    notes = [f"Earlier attempts or copies of a log were left out: {left}."] if left else []
    return "inspect", noted(_trials(kept), notes)


def _is_log(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return inspect_archive.is_archive(path)
    # An eval set's index repeats each log's header, under the log's file name.
    return path.name != "logs.json" and files.has_keys(path, "version", "eval", "run_id", "created")


def _log(path: Path, root: Path) -> _Log:
    if inspect_archive.is_archive(path):
        header = inspect_archive.header(path)
    else:
        whole = files.document(path, limits.TABLE_BYTES)
        header = {key: whole.get(key) for key in ("status", "eval", "plan", "results")}
    folders = path.absolute().parents[: max(len(path.relative_to(root).parts), 1)]
    task = string(mapping(header.get("eval")).get("task"))
    return _Log(path, header, nearest_arm([task, path.stem, *(f.name for f in folders)]))


def _refuse_mixed(logs: list[_Log]) -> None:
    """Logs that would be pooled as repeats must have been run the same way."""
    first: dict[tuple[str | None, ...], _Log] = {}
    for log in logs:
        if (other := first.setdefault(log.cell, log)).setup != log.setup:
            raise InputError(
                f"{other.path} and {log.path} ran '{log.benchmark}' with different tasks, solvers "
                "or settings, and nothing names their arms. Import each as ARM=PATH."
            )


def _trials(logs: list[_Log]) -> Iterator[ImportedTrial]:
    """A second log of the same setup adds repeats, so its epochs are numbered on."""
    epochs: Counter[tuple[str | None, ...]] = Counter()
    found = False
    for log in logs:
        before, status = epochs[log.cell], string(log.header.get("status")) or "started"
        note = f"{log.path.name} has the status '{status}', so it may lack samples."
        trials = (inspect_samples.trial(s, log.spec, log.headline) for s in _samples(log.path))
        for trial in noted(trials, [] if status == "success" else [note]):
            if not trial.task:
                raise InputError(f"{log.path} has a sample with no id. Copy it again.")
            seed, found = before + (trial.seed or 1), True
            epochs[log.cell] = max(epochs[log.cell], seed)
            yield replace(trial, arm=log.arm, benchmark=log.benchmark or None, seed=seed)
    if not found:
        raise InputError(f"{logs[0].path} holds no samples. Give a log that was run with them on.")


def _samples(path: Path) -> Iterable[Json]:
    if inspect_archive.is_archive(path):
        return inspect_archive.samples(path)
    return mappings(files.document(path, limits.TABLE_BYTES).get("samples"))
