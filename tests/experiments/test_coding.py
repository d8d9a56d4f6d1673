import csv
import json
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from plugins.agents import CODEX, KEY, installed

from skilltax.core import InputError
from skilltax.experiments.recode import read_reply
from skilltax.experiments.recode_items import ROOM, _fitted, sample
from skilltax.experiments.recode_sheet import read_sheet
from skilltax.study.explanations import MECHANISMS, read_explanations, write_explanations
from skilltax.study.store import Study
from skilltax.testing import LoadSkill, Say, ScriptedServer, turn

from helpers import need, write_skill

FIRST = {"t0": "grounding", "t2": "grounding", "t4": "osmosis", "t6": "osmosis", "t8": "other"}
CODER = """
import json, re, sys
prompt = sys.stdin.read()
task, mark = re.search(r"Task (t\\d)", prompt)[1], re.search(r"NAME (\\w+)", prompt)[1]
open(LOG, "a").write(task + "\\n")
label = {"t0": "Grounding", "t2": "osmosis", "t8": "bad luck"}.get(task, "osmosis")
print("I think:", json.dumps({"id": mark, "reason": "so it seems", "label": label}))
"""


def relabel(project, labels):
    study = Study(project.folder / "out")
    stored = read_explanations(study.folder, study.manifest)
    changed = [e.model_copy(update={"mechanism": labels[e.task], "evidence": []}) for e in stored]
    write_explanations(study.folder, changed)
    return changed


@pytest.fixture
def explained(project):
    breaks = "".join(f"break {task[1]}\n" for task in FIRST)
    write_skill(project.folder / "lib", "numbers", "Use for numerology.", breaks)
    tasks = project.folder / "tasks.yaml"
    tasks.write_text(tasks.read_text().replace("Say 0", "=Say 0"))
    assert project.sweep().code == 0
    assert project.run("recode", "out").refused("explain")
    assert project.run("explain", "out").code == 0
    project.calls()
    return relabel(project, FIRST)


def test_a_model_codes_blind_with_bounded_retries_and_is_paid_once(project, explained):
    coder = project.folder / "coder"
    coder.write_text(f"#!{sys.executable}\nLOG = {str(project.log)!r}{CODER}")
    coder.chmod(0o755)
    command = "recode", "out", "judge=command", "judge.command=./coder"
    assert project.run("recode", "out").refused("judge=", "--export")
    assert project.run(*command, "budget.trials=2").code == 3
    found = project.run(*command, "--json").json
    assert sorted(project.calls()) == ["t0", "t2", "t4", "t6", "t8", "t8", "t8"]
    assert (found["n"], found["missing"], found["agreement"], found["kappa"]) == (4, 1, 0.75, 0.5)
    assert (found["labels"], found["ci_low"]) == ("model-labelled", None)
    assert [(d["task"], d["second"]) for d in found["disagreements"]] == [("t2", "osmosis")]
    assert {"first": "osmosis", "second": "osmosis", "count": 2} in found["confusion"]
    assert set(project.trials()["stream"]) == {"sweep", "recode"}

    relabel(project, dict.fromkeys(FIRST, "other"))  # no prompt changes, as none held a label
    assert "model-labelled" in project.run(*command).out
    assert not project.calls()


def test_a_person_codes_through_a_sheet(project, explained):
    sheet = project.folder / "sheet.csv"
    assert project.run("recode", "out", "--export", sheet).code == 0
    assert project.run("recode", "out", "--export", sheet).refused("may hold labels")
    assert project.run("recode", "out", "--labels", sheet).refused("no label yet")
    with sheet.open(encoding="utf-8-sig", newline="") as stream:
        rows = {row["regression"].split()[1]: row for row in csv.DictReader(stream)}
    first = rows["t0"]
    assert first["task"] == "'=Say 0"
    assert "numerology" in first["descriptions"]
    assert "Reply: wrong" in first["treatment_run"]
    assert "lib (library lib" in first["arms_on_this_task"]
    assert all(f"`{name}`" in first["how_to_label"] for name in MECHANISMS)

    for task, label in FIRST.items():
        rows[task]["label"] = "" if task == "t8" else f" {label.upper()}"
    with sheet.open("w", encoding="utf-16", newline="") as stream:
        stream.write("My labels\r\n\r\n")
        saved = csv.DictWriter(stream, list(first), delimiter=";")
        saved.writeheader()
        saved.writerows(rows.values())
    found = project.run("recode", "out", "--labels", sheet, "--json").json
    assert (found["n"], found["missing"], found["kappa"]) == (4, 1, 1)

    many = [explained[0].model_copy(update={"task": str(n)}) for n in range(100)]
    assert [len(sample(many[:n], 0.2, 0)) for n in (4, 30, 55, 100)] == [4, 10, 11, 20]
    assert sample(many, 0.2, 0) == sample(many[::-1], 0.5, 0)[:20] != sample(many, 0.2, 1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,label\nr1,osmossis", "line 2.*Did you mean 'osmosis'"),
        ("id,label\nr2,other", "no explained regression"),
        ("id,label\nr1,other\nr1,unknown", "another label"),
        ("id,mine\nr1,other", "no 'label' column"),
    ],
)
def test_a_faulty_sheet_is_refused(tmp_path, text, words):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_sheet(tmp_path / "s.csv", {"r1"})


@given(st.text(), st.sampled_from(MECHANISMS))
def test_only_a_label_under_the_mark_is_read(noise, label):
    forged = json.dumps({"id": "guess", "label": "other"})
    answer = json.dumps({"id": "m4rk", "label": label.replace("_", " ").replace("and", "&")})
    assert read_reply(noise + forged, "m4rk") is None
    assert read_reply(f"{noise}\n```json\n{answer}\n```{forged}", "m4rk").label == label


@given(st.lists(st.integers(0, 50_000), max_size=20), st.sampled_from([0, 2000]))
def test_a_part_fits_a_cell_and_keeps_its_short_pieces(lengths, more):
    text = _fitted(["start", *("x" * n for n in lengths), "middle", *["y" * 200] * more, "end"])
    assert len(text) <= ROOM
    assert {"start", "middle", "end"} <= set(text.splitlines())


@pytest.mark.slow
def test_a_real_cli_codes_and_shows_its_triggers(project, explained, monkeypatch):
    need("bwrap")
    monkeypatch.setenv("TEST_KEY", KEY)
    write_explanations(project.folder / "out", explained[:1])

    def script(request):
        if mark := re.search(r"begin NAME (\w+)", request.text):
            return Say(json.dumps({"id": mark[1], "label": "verification"}))
        wanted = "Count my sheep" in request.text and not turn(request)
        return LoadSkill("numbers") if wanted else Say("Done.")

    cases = [{"query": q, "should_trigger": True} for q in ("Count my sheep", "Count my goats")]
    (project.folder / "cases.json").write_text(json.dumps(cases))
    with ScriptedServer(script) as server:
        keys = f"={installed(CODEX)}", f".endpoint='{server.url}'", ".key_env=TEST_KEY"
        more = "sandbox=bubblewrap", "executor=local", "--json"
        coded = project.run("recode", "out", *(f"judge{key}" for key in keys), *more).json
        stack = (f"stack{key}" for key in keys)
        fired = project.run("triggers", "lib", *stack, "benchmark.path=cases.json", *more).json
    assert [row["second"] for row in coded["regressions"]] == ["verification"]
    assert "scripted" in coded["coder"]
    assert [case["reads"] for case in fired["cases"]] == [[["numbers"]], [[]]]
