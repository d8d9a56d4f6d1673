"""Borrow trials from other studies, which are only read and may be in the middle of a sweep."""

import os
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from skilltax.core import InputError
from skilltax.study.artifacts import files_are_gone, set_aside, trial_folder
from skilltax.study.attempts import keep_attempts
from skilltax.study.durable import sync_folder
from skilltax.study.store import Study, StudyWriter

_DAY_SEC = 86_400


@dataclass
class Offer:
    """What other studies hold of the trials that are wanted."""

    rows: list[tuple[Study, pl.DataFrame]] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    too_old: int = 0
    stripped: int = 0
    """Trials whose files were removed from their study, so that nobody could grade them again."""


def offer(
    lenders: Sequence[Study],
    wanted: Mapping[str, str | None],
    statuses: Collection[str],
    max_age_days: float | None,
) -> Offer:
    """Find the wanted trials that have one of these statuses. The first study with one gives it.

    `wanted` gives, for each key, the conditions under which the trial would run now.
    """
    found, old, stripped = Offer(), set[str](), set[str]()
    oldest = float("-inf") if max_age_days is None else time.time() - max_age_days * _DAY_SEC
    for lender in lenders:
        rows = lender.trials.read().filter(
            pl.col("key").is_in(set(wanted) - found.keys), pl.col("status").is_in(list(statuses))
        )
        now = pl.col("key").replace_strict(dict(wanted), default=None, return_dtype=pl.String)
        rows = rows.filter((pl.col("conditions") == now).fill_null(True))
        old.update(rows.filter(pl.col("time") < oldest)["key"])
        rows = rows.filter(pl.col("time") >= oldest)
        real = rows.filter(~pl.col("simulated")).select("key", "stored_files", "reply")
        gone = {row[0] for row in real.iter_rows() if files_are_gone(lender.folder, *row)}
        rows = rows.filter(~pl.col("key").is_in(gone))
        stripped |= gone
        found.keys.update(rows["key"])
        found.rows.append((lender, rows))
    found.too_old, found.stripped = len(old - found.keys), len(stripped - old - found.keys)
    return found


def borrow(
    study: StudyWriter,
    offered: Offer,
    names: Mapping[str, Mapping[str, str]],
    gradings: Collection[str],
) -> None:
    """Copy the trials with their files, and their grades by these gradings.

    `names` has each trial's stack, benchmark and arm as this study calls them. Files go first
    and grades last, so an interrupted copy leaves whole trials that at worst want grading.
    """
    # Of two rows the later stands, and a failed attempt here may be later than the borrowed trial.
    own = study.trials.read()
    if own["key"].is_in(offered.keys).any():
        keep_attempts(study, offered.keys)
        study.trials.compact(own.filter(~pl.col("key").is_in(offered.keys)))
    for lender, rows in offered.rows:
        if rows.is_empty():
            continue
        for key in rows["key"]:
            _copy_files(lender.folder, study.folder, key)
        register = study.borrowed
        source = pl.lit(lender.folder.resolve().name)
        register.compact(pl.concat([register.read(), rows.select("key", "time", source=source)]))
        study.trials.append([{**row, **names[row["key"]]} for row in rows.iter_rows(named=True)])
        grades = lender.grades.read().filter(
            pl.col("key").is_in(set(rows["key"])),
            pl.col("grading").is_in(set(gradings)),
            ~pl.col("failed"),
        )
        study.grades.append(grades.to_dicts())


def _copy_files(lender: Path, study: Path, key: str) -> None:
    source, target = trial_folder(lender, key), trial_folder(study, key)
    set_aside(study, key)
    folders: set[Path] = set()
    for path in source.rglob("*"):
        draft = path.parent == source and path.name.startswith(".")
        if draft or path.is_symlink() or not path.is_file():
            continue
        try:
            data, executable = path.read_bytes(), os.access(path, os.X_OK)
        except OSError as error:
            raise InputError(
                f"reuse: cannot read {path}: {error.strerror}. Repeat the command if that study "
                "was running the trial again, or else mend its permissions."
            ) from None
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if executable:
            copy.chmod(0o755)
        folders.update(parent for parent in copy.parents if parent.is_relative_to(study))
    for folder in folders:
        sync_folder(folder)
