"""Simulated studies of a million trials, written straight to the store. No model runs.

The manifest is a real sweep's. The trials' keys are random, so the studies are for reports only.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from skilltax.benchmarks.simulated import SimulatedBenchmark
from skilltax.core import NO_SKILLS, Arm, TaskSet
from skilltax.engine.arms import Contrast, arm_of
from skilltax.engine.grading import Grading
from skilltax.engine.sweep import Cell, manifest_of
from skilltax.engine.trials import Stack
from skilltax.graders.answer import AnswerGrader
from skilltax.harnesses.simulated import SimulatedHarness
from skilltax.sandbox.none import NoSandbox
from skilltax.skills.library import read_library
from skilltax.study.manifest import MANIFEST, Manifest
from skilltax.study.schema import GRADES, SWEEP, TRIALS
from skilltax.study.store import JOURNAL_BYTES, Study, StudyWriter

LIBRARIES = ("concise", "thorough", "sprawling")
SKILLS = ("find-tables", "write-formulas", "check-totals")


class Shape(NamedTuple):
    """Each stack runs each benchmark in four arms."""

    stacks: int
    tasks: tuple[int, ...]
    """Of each benchmark."""
    seeds: int


WIDE, DEEP, PAPER = Shape(1, (250_000,), 1), Shape(1, (500,), 500), Shape(3, (94, 392), 172)


def make_all(root: Path) -> None:
    """Those that are not there yet."""
    for name, shape in (("wide", WIDE), ("deep", DEEP), ("paper", PAPER)):
        if not (root / name).exists():
            make(root / name, shape)
    if not (root / "killed").exists():
        copy_as_killed(root / "wide", root / "killed")
    if not (root / "wide.csv").exists():
        write_csv(root / "wide", root / "wide.csv")


def make(folder: Path, shape: Shape) -> None:
    folder.mkdir(parents=True)
    study, manifest = StudyWriter(folder), _manifest(folder, shape)
    rows = _results(pl.concat(_asked(manifest)))
    study.rewrite(manifest, _as(TRIALS, rows), _as(GRADES, rows.filter(status="graded")))


def copy_as_killed(source: Path, folder: Path) -> None:
    """The worst that a kill leaves: journals at their longest, with a torn last line."""
    folder.mkdir()
    shutil.copy(source / MANIFEST, folder)
    whole, killed = Study(source), Study(folder)
    tables = (killed.trials, whole.trials.read()), (killed.grades, whole.grades.read())
    row_bytes = sum(len(rows.tail(1000).write_ndjson()) for _, rows in tables) / 1000
    recent = round(JOURNAL_BYTES / row_bytes)
    for table, rows in tables:
        table.compact(rows.head(-recent))
        table.journal.write_text(rows.tail(recent).write_ndjson() + '\n{"key": "torn')


def _as(schema: pl.Schema, rows: pl.DataFrame) -> pl.DataFrame:
    absent = {name: pl.lit(None) for name in schema if name not in rows}
    return rows.with_columns(**absent).select(*schema).cast(schema)


def write_csv(study: Path, path: Path) -> None:
    columns = "stack", "benchmark", "task", "arm", "seed", "status", "passed", "tokens", "cost_usd"
    Study(study).current().select(*columns, "duration_sec", "tool_calls").write_csv(path)


def _library(folder: Path) -> Path:
    for skill in SKILLS:
        path = folder / skill / "SKILL.md"
        path.parent.mkdir(parents=True)
        path.write_text(f"---\nname: {skill}\ndescription: Use for tables.\n---\nBe {folder.name}.")
    return folder


def _manifest(folder: Path, shape: Shape) -> Manifest:
    with tempfile.TemporaryDirectory() as root:
        arms = [arm_of(read_library(_library(Path(root, n))), n, f"./{n}") for n in LIBRARIES]
    contrasts = tuple(Contrast(Arm(NO_SKILLS), arm) for arm in arms)
    tasks = iter(SimulatedBenchmark(sum(shape.tasks)).load().tasks)
    benchmarks = [
        TaskSet(f"set-{n}", tuple(next(tasks) for _ in range(count)))
        for n, count in enumerate(shape.tasks)
    ]
    stacks = [
        Stack(f"stack-{harness.world}", harness, NoSandbox(), harness.pin(), 1)
        for harness in map(SimulatedHarness, range(shape.stacks))
    ]
    seeds = tuple(range(shape.seeds))
    cells = [Cell(s, b, contrasts, seeds) for s in stacks for b in benchmarks]
    return manifest_of(cells, Grading({"answer": AnswerGrader()}, NoSandbox()), folder, ())


def _asked(manifest: Manifest) -> Iterator[pl.DataFrame]:
    """In the order of a sweep."""
    arms = pl.DataFrame(
        [(name, arm.digest, arm.skills) for name, arm in manifest.arms.items()],
        {"arm": pl.String, "arm_digest": pl.String, "bodies_read": pl.List(pl.String)},
        orient="row",
    )
    seeds = pl.DataFrame({"seed": manifest.comparisons[0].seeds})
    for stack, entry in manifest.stacks.items():
        for name, benchmark in manifest.benchmarks.items():
            pins = [(task, *digests) for task, digests in benchmark.tasks.items()]
            tasks = pl.DataFrame(pins, ["task", "task_digest", "grading"], orient="row")
            yield (
                seeds.join(tasks, how="cross", maintain_order="left_right")
                .join(arms, how="cross", maintain_order="left_right")
                .with_columns(
                    stack=pl.lit(stack), stack_digest=pl.lit(entry.digest), benchmark=pl.lit(name)
                )
            )


def _results(asked: pl.DataFrame) -> pl.DataFrame:
    """One trial in 100 errs and one hits a limit, so that arms have unequal counts."""
    random, count = np.random.default_rng(0), asked.height
    chances = random.choice([0.98, 0.02, 0.5], count, p=[0.55, 0.2, 0.25])
    passed = random.random(count) < chances[asked["task_digest"].rank("dense").to_numpy() - 1]
    statuses = pl.Series(["graded", "limit", "error"])
    tokens = random.integers(2_000, 90_000, count)
    keys = random.bytes(16 * count).hex()
    graded = pl.col("status") == "graded"
    return asked.with_columns(
        key=pl.Series([keys[n : n + 32] for n in range(0, len(keys), 32)]),
        status=statuses.gather(random.choice(3, count, p=[0.98, 0.01, 0.01])),
        passed=passed,
        input_tokens=tokens,
        output_tokens=random.integers(10, 3_000, count),
        cost_usd=tokens * 3e-6,
        duration_sec=random.uniform(5, 200, count),
        tool_calls=random.integers(0, 60, count),
        time=1.8e9 + np.arange(count) / 100,
        searches=0,
        failed_searches=0,
        simulated=True,
        stream=pl.lit(SWEEP),
        model=pl.lit("simulated"),
        detail=pl.lit(""),
    ).with_columns(
        reply=pl.when("passed").then(pl.lit("pass")).otherwise(pl.lit("fail")),
        passed=pl.when(graded).then("passed"),
        score=pl.when(graded).then("passed").cast(pl.Float64),
        failed=pl.when(graded).then(False),
    )


if __name__ == "__main__":
    make_all(Path(sys.argv[1]))
