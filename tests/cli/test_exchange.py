import json
import shutil
from pathlib import Path

import pytest

from skilltax.core import Step, ToolCall, Trace, Usage
from skilltax.traces.atif import to_atif

from helpers import shared

FIGURES = ("tasks", "gains", "regressions", "lift", "ci_low", "ci_high", "p")
TASKS = ["=1+1", "-x", "'@y", *"abcdefg"]


def table(name, arm, passes, model="m"):
    rows = [f"'{t}" if t[0] == "'" else t for t in TASKS]
    lines = [
        f"{t},{arm},{model},{p},{100 + n},\n"
        for n, (t, p) in enumerate(zip(rows, passes, strict=False))
    ]
    Path(name).write_text("task,arm,model,passed,tokens,note\n" + "".join(lines))
    return name


def transcripts(folder):
    for name in ("a_r1", "a_r2", "b_r1"):
        steps = (Step("agent", folder + name, tool_calls=(ToolCall("1", "ls", {}, "."),)),)
        document = to_atif(Trace(steps, Usage(9, 1), "m", ()), agent="x", version="1", session=name)
        Path(folder).mkdir(exist_ok=True)
        Path(folder, f"{name}.json").write_text(json.dumps(document))
    return folder


def add(project, *args, study="./s"):
    ran = project.run("import", *args, "--study", study, "--json")
    assert ran.code == 0, ran.err
    return ran


def figures(ran):
    return [ran.comparison[name] for name in FIGURES]


def warned(ran, *words):
    return any(all(word in warning for word in words) for warning in ran.json["warnings"])


def test_arms_join_one_by_one_and_outlive_their_sources(project):
    add(project, table("b.csv", "skill", "111111110", model="other"))
    ran = add(project, table("a.csv", "none", "0001111111"))
    assert figures(ran)[:3] == [9, 3, 1]
    assert add(project, "a.csv", "b.csv").json["imported"]["added"] == 0
    Path("a.csv").unlink()
    ran = project.run("report", "./s", "--json")
    assert (ran.json["totals"]["trials"], ran.json["totals"]["pending"]) == (19, 0)
    assert warned(ran, "differ in", "other against m")
    assert warned(ran, "Only none ran g")


def test_a_changed_table_replaces_its_rows_and_another_adds_repeats(project):
    add(project, table("a.csv", "none", "00"), table("b.csv", "skill", "00"))
    ran = add(project, table("b.csv", "skill", "11"))
    assert (ran.comparison["gains"], ran.json["totals"]["trials"]) == (2, 4)
    ran = add(project, table("c.csv", "skill", "10"))
    assert (ran.comparison["gains"], ran.json["totals"]["trials"]) == (1.5, 6)


def test_transcripts_are_labelled_and_graded(project):
    paths = f"none={transcripts('one')}", f"mine={transcripts('two')}"
    assert project.run("import", "one", "--study", "./s").refused("ARM=PATH")
    assert warned(add(project, *paths), "Nothing is graded")
    Path("g.csv").write_text("task,none,mine\na,0,1\nb,1,1\n")
    assert project.run("import", *paths, "--study", "./s", "--grades", "g.csv").refused("seed")
    Path("g.csv").write_text("task,seed,none,mine\na,1,0,1\na,2,0,1\nb,1,1,1\n")
    add(project, *paths, "--grades", "g.csv")
    ran = add(project, *paths)
    assert (ran.comparison["gains"], ran.json["totals"]["trials"]) == (1, 6)
    assert warned(ran, "no skill was loaded in the gain on a")
    assert not warned(ran, "Nothing is graded")
    assert len(list(Path("s/trials").rglob("trace.json"))) == 6


@pytest.mark.parametrize(
    "out", ["t.csv", "t.tsv", "t.jsonl", "t.parquet", "benchmark.json", "atif"]
)
def test_an_export_reads_back(project, out):
    first = add(
        project, table("a.csv", "none", "0001111111"), table("b.csv", "x", [*"111111110", ""])
    )
    export = "export", "./s", "--out", out, *(["--format", "atif"] * (out == "atif"))
    assert project.run(*export).code == 0
    assert project.run(*export).refused("exists")
    assert figures(add(project, out, study="./back")) == figures(first)
    assert set(project.trials("back")["task"]) == set(TASKS)
    if out == "t.csv":
        assert ",'=1+1," in Path(out).read_text()


def test_a_sweep_is_exported_and_takes_no_import(project):
    swept = project.sweep()
    project.run("export", "./out", "--out", "t.csv")
    assert figures(project.run("report", "t.csv", "--json")) == figures(swept)
    assert project.run("import", "t.csv", "--study", "./out").refused("sweep")


@pytest.mark.parametrize("labelled", [False, True])
def test_published_harbor_jobs(project, labelled):
    root = Path(shutil.copytree(shared("published/codex-harbor-trials"), "jobs"))
    jobs = [f"{'none' if 'without' in j.name else 'x'}={j}" for j in root.glob("*/with*")]
    ran = add(project, *(jobs if labelled else [root]))
    assert (ran.json["totals"]["trials"], ran.json["totals"]["errors"]) == (4, 1)
    assert warned(ran, "Quota exceeded")
    assert warned(ran, "no skill was loaded in the gain on hvac-control")
