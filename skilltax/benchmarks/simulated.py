"""Numbered tasks for the simulated harness."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from skilltax.core import Rubric, Task, TaskSet, limits


@dataclass(frozen=True)
class SimulatedBenchmark:
    tasks: Annotated[int, Field(ge=1, le=limits.TASKS)] = 100
    """How many to make: `task-0`, `task-1` and so on."""

    def load(self) -> TaskSet:
        rubric = Rubric("answer", {"answer": "pass", "tolerance": None})
        tasks = (Task(f"task-{n}", f"Task {n}. Reply: pass", rubric) for n in range(self.tasks))
        return TaskSet("simulated", tuple(tasks))
