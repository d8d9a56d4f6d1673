"""The `export` verb."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from skilltax.api.result import PathLike, Result
from skilltax.config.studies import named_study
from skilltax.core import InputError, suggest
from skilltax.core.places import expanded
from skilltax.core.wording import count
from skilltax.importers import exports
from skilltax.study.manifest import MANIFEST, ComparisonEntry
from skilltax.study.store import Study
from skilltax.views.blocks import Block, Lines

_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".json": "benchmark-json",
}
_OWN_FILES = (MANIFEST, "trials.parquet", "grades.parquet")


@dataclass(frozen=True, repr=False)
class ExportResult(Result):
    path: Path
    format: str
    trials: int

    def _document(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}

    def outline(self) -> list[Block]:
        return [Lines([f"Wrote {count(self.trials, 'trial')} to {self.path} ({self.format})."])]


def export(
    source: PathLike,
    *,
    out: PathLike,
    format: str | None = None,
    stack: str | None = None,
    benchmark: str | None = None,
    arm: str | None = None,
    force: bool = False,
) -> ExportResult:
    """Write a study's trials as a table, as ATIF or as benchmark.json.

    Args:
        source: The study.
        out: The file, or for ATIF the folder.
        format: One of the formats of the command. By default, what the suffix says.
        stack, benchmark, arm: Only the comparisons that have these names.
        force: Whether to replace a file that exists.

    Raises:
        InputError: The place is taken, or the format cannot hold what was chosen.
    """
    study, out = Study(named_study(source)), expanded(Path(out))
    only = {"stack": stack, "benchmark": benchmark, "treatment": arm}
    if not (kind := format or _SUFFIXES.get(out.suffix.lower())):
        raise InputError(
            f"Cannot tell the format from {out}. End it in .csv, .tsv, .jsonl or .parquet, or add "
            "--format atif or --format benchmark-json."
        )
    chosen = _chosen(study, only)
    trials = exports.exported_trials(study)
    if any(only.values()):
        cells = [(c.stack, c.benchmark, arm) for c in chosen for arm in c.arms]
        names = ["stack", "benchmark", "arm"]
        trials = trials.join(pl.DataFrame(cells, names, orient="row"), on=names, how="semi")
    try:
        _make_room(out, study, folder=kind == "atif", force=force)
        if kind == "atif":
            written = exports.write_atif(study, trials, out)
        elif kind == "benchmark-json":
            written = exports.write_benchmark(study, trials, _single(chosen), out)
        else:
            written = exports.write_table(trials, out, kind)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    return ExportResult(out, kind, written)


def _chosen(study: Study, only: dict[str, str | None]) -> list[ComparisonEntry]:
    chosen = study.manifest.comparisons
    for part, name in only.items():
        names = {getattr(asked, part) for asked in chosen} - {None}
        if name and name not in names:
            raise InputError(f"--{part}: {study.folder} has no '{name}'. {suggest(name, names)}")
        chosen = [asked for asked in chosen if not name or getattr(asked, part) == name]
    return chosen


def _single(chosen: list[ComparisonEntry]) -> ComparisonEntry:
    paired = [asked for asked in chosen if asked.treatment]
    if not paired:
        raise InputError("benchmark.json needs a control and a treatment. Export a table instead.")
    if len(paired) > 1:
        parts = ("stack", "benchmark", "treatment")
        choices = {part: sorted({getattr(asked, part) for asked in paired}) for part in parts}
        flags = [f"--{p} ({', '.join(names[:10])})" for p, names in choices.items() if names[1:]]
        fix = f"Choose one with {' and '.join(flags)}." if flags else "Export a table instead."
        raise InputError(f"benchmark.json holds one comparison, and there are {len(paired)}. {fix}")
    return paired[0]


def _make_room(out: Path, study: Study, *, folder: bool, force: bool) -> None:
    if out.resolve() in [(study.folder / name).resolve() for name in _OWN_FILES]:
        raise InputError(f"{out} is the study's own file. Choose another --out.")
    if folder and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists. Give --out a new or empty folder.")
    if not folder and out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file's name.")
    if not folder and out.exists() and not force:
        raise InputError(f"{out} exists. Choose another --out, or add --force to replace it.")
    out.parent.mkdir(parents=True, exist_ok=True)
