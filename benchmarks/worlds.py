"""Simulated worlds with planted harm, run through the real command line in this process."""

import io
import json
import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from skilltax.cli.main import execute
from skilltax.core import Arm
from skilltax.harnesses.simulated import Effect, SimulatedHarness
from skilltax.skills.library import read_library

SKILLS = [f"skill-{n:02}" for n in range(23)]


def run(*args: str) -> dict[str, Any]:
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = execute([*args, "--json"])
    if code:
        raise RuntimeError(err.getvalue())
    return json.loads(out.getvalue())


def task_ids(count: int, seed: int) -> list[str]:
    """In a random order."""
    return random.Random(seed).sample([f"task-{n}" for n in range(count)], count)


@contextmanager
def world(
    number: int, tasks: int, effects: Sequence[Effect], skills: Sequence[str] = SKILLS
) -> Iterator[list[str]]:
    """A fresh folder with a library and a stack, and the overrides of a sweep in it."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in skills:
            Path("lib", name).mkdir(parents=True)
            text = f"---\nname: {name}\ndescription: Use for {name}.\n---\nThe body of {name}.\n"
            Path("lib", name, "SKILL.md").write_text(text)
        stack = {
            "defaults": ["simulated", "_self_"],
            "world": number,
            "effects": list(map(vars, effects)),
        }
        Path("conf/stack").mkdir(parents=True)
        Path("conf/stack/planted.yaml").write_text(json.dumps(stack))
        sweep = "stack=planted", "benchmark=simulated", f"benchmark.tasks={tasks}", "library=./lib"
        yield [*sweep, "executor=local", "study=./out"]


def true_changes(number: int, effects: Sequence[Effect], library: str) -> dict[str, float]:
    """How far a library really moves each planted task's pass chance."""
    harness = SimulatedHarness(world=number, effects=tuple(effects))
    arm = Arm("arm", read_library(Path(library)).skills)
    tasks = [task for effect in effects for task in effect.tasks]
    return {t: harness.chance(t, arm) - harness.chance(t, Arm("none")) for t in tasks}
