"""Each mechanism that a CLI can show, planted through Codex and read back by `explain`."""

import json
import re
import shutil

import openpyxl
import pytest
from plugins.agents import CODEX, KEY, overrides

from skilltax.testing import LoadSkill, Say, ScriptedServer, Shell
from skilltax.testing.actions import turn

from helpers import need, write_skill

pytestmark = pytest.mark.slow

SKILL = "treasury-navigation"
FILES = {
    "final.txt": "1934 works 549\n1934 all 949\n1946 works 407\n",
    "draft.txt": "1934 works 560\n1946 works 400\n",
    "check.sh": "test -s out.txt && echo fine\n",
}
LOAD, READ, DRAFT = LoadSkill(SKILL), Shell("cat final.txt"), Shell("cat draft.txt")
WRITE, LOOK, TEST = Shell("echo 1 > out.txt"), Shell("cat out.txt"), Shell("sh check.sh")


def answer(words, number):
    return Say(f"{words} <FINAL_ANSWER>{number}</FINAL_ANSWER>")


def fill(value):
    code = f"import openpyxl; b = openpyxl.load_workbook('book.xlsx'); b.active['B1'] = {value!r}"
    return Shell(f'python3 -c "{code}; b.save({"output.xlsx"!r})"')


RIGHT, ADDED = answer("549 less 407.", 142), answer("549 and 407 together.", 956)
MISREAD, DRAFTED = answer("949 less 407.", 542), answer("Done.", 160)
# By task: the mechanism, the control's moves and the treatment's.
PLAYS = {
    "value": ("grounding", [READ], [LOAD, READ, MISREAD]),
    "file": ("grounding", [READ], [LOAD, DRAFT, DRAFTED]),
    "same-inputs": ("body_engaged", [READ], [LOAD, DRAFT, READ, ADDED]),
    "dropped": ("verification", [READ, WRITE, LOOK], [LOAD, READ, WRITE, ADDED]),
    "replaced": ("verification", [READ, WRITE, TEST], [LOAD, READ, WRITE, LOOK, ADDED]),
    "same-check": ("body_engaged", [READ, WRITE, TEST], [LOAD, READ, WRITE, TEST, ADDED]),
    "both-value": ("grounding_and_verification", [READ, WRITE, TEST], [LOAD, READ, WRITE, MISREAD]),
    "both-file": ("grounding_and_verification", [READ, WRITE, LOOK], [LOAD, DRAFT, WRITE, DRAFTED]),
    "checked": ("grounding", [READ, WRITE, LOOK], [LOAD, READ, WRITE, LOOK, MISREAD]),
    "echo": ("osmosis", [], [answer("By the revised vintage.", 150)]),
    "inflected": ("osmosis", [], [answer("After annualising.", 150)]),
    "tasks-word": ("other", [], [answer("From the bulletin, I calculate this.", 150)]),
    "unread": ("other", [READ], [READ, MISREAD]),
    "book-sum": ("grader_artifact", [fill(142)], [LOAD, fill("=SUM(100,42)"), RIGHT]),
    "book-minus": ("grader_artifact", [fill(142)], [fill("=549-407"), RIGHT]),
    "book-wrong": ("other", [fill(142)], [fill("=549+407"), ADDED]),
}


def model(request):
    _, control, treatment = PLAYS[re.search(r"Case ([\w-]+):", request.text)[1]]
    return (treatment if SKILL in request.text else [*control, RIGHT])[turn(request)]


@pytest.mark.whole
def test_planted_mechanisms_are_recovered(project, monkeypatch):
    need("bwrap")
    monkeypatch.setenv("TEST_KEY", KEY)
    shutil.rmtree(project.folder / "lib")
    description = "Use to calculate annualized amounts from revised vintages of a bulletin."
    write_skill(project.folder / "lib", SKILL, description, "Always take the widest row there.\n")
    for name, text in FILES.items():
        (project.folder / name).write_text(text)
    given = {"answer": 142, "files": list(FILES)}
    for name, value in {"book.xlsx": None, "golden.xlsx": 142}.items():
        book = openpyxl.Workbook()
        book.active["A1"], book.active["B1"] = "Fall", value
        book.save(project.folder / name)
    sheet = {"files": ["book.xlsx"], "workbook": "golden.xlsx", "range": "B1"}
    tasks = [
        {"id": task, "prompt": f"Case {task}: how far did works fall, by the bulletin?"}
        | (sheet if task.startswith("book") else given)
        for task in PLAYS
    ]
    (project.folder / "tasks.yaml").write_text(json.dumps({"tasks": tasks}))
    with ScriptedServer(model) as server:
        swept = project.run(*overrides(CODEX, server))
    assert swept.code == 0, swept.err

    found = project.run("explain", "./out", "--json").json["regressions"]
    assert {row["task"]: row["mechanism"] for row in found} == {t: p[0] for t, p in PLAYS.items()}
    quoted = {row["task"]: " ".join(quote["text"] for quote in row["evidence"]) for row in found}
    assert "949 less 407" in quoted["value"]
    assert "sh check.sh" in quoted["replaced"]
    assert description in quoted["echo"]
