"""The demo's files, and the real model on them. Counts differ between processors."""

import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest

from skilltax.benchmarks.task_file import TaskFile
from skilltax.core import Arm, InputError, Job
from skilltax.graders.answer import AnswerGrader
from skilltax.harnesses.local import LocalHarness
from skilltax.skills.library import read_library

from helpers import ROOT, missing, shared

DEMO = ROOT / "skilltax/data/demo"


def load(folder):
    return TaskFile(path=str(folder / "tasks.yaml")).load()


@pytest.fixture(scope="module")
def harness():
    try:
        LocalHarness().prepare([], None)
    except InputError as error:
        missing(f"The local model ({error})")
    return LocalHarness()


def test_the_shipped_tasks_are_the_generated_ones(tmp_path):
    script = runpy.run_path(ROOT / "benchmarks/make_demo.py")
    script["write"](script["SHIPPED_SEED"], tmp_path)
    assert load(tmp_path).tasks == load(DEMO).tasks
    assert len(load(DEMO).tasks) == 48
    assert "by construction" in load(DEMO).tag_notes["ledger"]
    body = (DEMO / "table-skills/ledger-codes/SKILL.md").read_text()
    assert all(f"{name} is {code}." in body for name, code in script["CODES"].items())


def test_the_bulletin_answers_match_their_tables(tmp_path):
    script = runpy.run_path(ROOT / "benchmarks/bulletins.py")
    script["write"](shared("published/officeqa/corpus"), tmp_path)
    assert len(load(tmp_path).tasks) == 24


@pytest.mark.slow
def test_the_model_reads_tables_and_loads_skills_repeatably(harness):
    def tagged(tag):
        return [task for task in load(DEMO).tasks if tag in task.tags][:4]

    def run(task, arm):
        return harness.run(Job(task.id, task.prompt, task.files, arm, seed=1), None)

    def passes(tasks, outcomes):
        pairs = zip(tasks, outcomes, strict=True)
        return sum(AnswerGrader().grade(task, done).passed for task, done in pairs)

    library = Arm("library", read_library(DEMO / "table-skills").skills)
    with ThreadPoolExecutor(2) as pool:
        bare = list(pool.map(run, tagged("lookup"), [Arm("none")] * 4))
        helped = list(pool.map(run, tagged("ledger"), [library] * 4))
    assert passes(tagged("lookup"), bare) >= 3
    assert passes(tagged("ledger"), helped) >= 1
    loaded = [done.trace for done in helped if done.trace.bodies_read == ("ledger-codes",)]
    assert len(loaded) >= 3
    assert "4471" in loaded[0].tool_calls[0].result
    assert loaded[0].usage.input_tokens > bare[0].trace.usage.input_tokens > 0
    assert run(tagged("ledger")[-1], library) == helped[-1]


@pytest.mark.slow
def test_a_real_library_fits_unless_it_is_forced(harness):
    skills = read_library(shared("formats/skills")).skills
    (warning,) = harness.prepare([Arm("real", skills)], None)
    assert "database-lookup" in warning
    with pytest.raises(InputError, match="does not fit"):
        harness.prepare([Arm("real", skills, forced=True)], None)
