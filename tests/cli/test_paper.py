"""`+sweep=paper`, and real spreadsheet tasks through a real CLI."""

import io
import json

import pytest
from openpyxl import Workbook, load_workbook
from plugins.agents import KEY, STACKS, installed, overrides

from skilltax.config.compose import Composer
from skilltax.config.sweep import sweep_of
from skilltax.engine.sweep import expand
from skilltax.testing import Say, ScriptedServer, Shell, turn

from helpers import need, shared


def workbook(value):
    book, stream = Workbook(), io.BytesIO()
    book.active["A1"] = value
    book.save(stream)
    return stream.getvalue()


def test_everything_that_is_missing_is_in_one_message(project, monkeypatch):
    monkeypatch.setenv("SKILLTAX_CACHE", str(project.folder / "cache"))
    monkeypatch.setenv("CODEX_HOME", str(project.folder))
    monkeypatch.setenv("PATH", "/nowhere")
    keys = "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "MINIMAX_API_KEY"
    for name in (*keys, "CLAUDE_CODE_OAUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    ran = project.run("+sweep=paper")
    assert (ran.code, ran.err.count("error:")) == (2, 1)
    installs = [f"doctor --install {name}" for name in ("claude-code", "codex", "opencode")]
    data = "data.officeqa", "data.spreadsheetbench"
    for words in (*keys, *installs, *data, "bubblewrap"):
        assert words in ran.err
    assert not (project.folder / "outputs").exists()


@pytest.mark.slow
def test_the_papers_grid_has_5832_trials(project):
    for stack in STACKS:
        installed(stack)
    (project.folder / "corpus").mkdir()
    (project.folder / "corpus/a.txt").write_text("A bulletin.")
    rows = "".join(f"q{n},Question {n}?,{n},,a.txt,hard\n" for n in range(133))
    header = "uid,question,answer,source_docs,source_files,difficulty\n"
    (project.folder / "qa.csv").write_text(header + rows)
    entries, before, after = [], workbook(1), workbook(2)
    for n in range(400):
        folder = project.folder / f"sheets/spreadsheet/{n}"
        folder.mkdir(parents=True)
        (folder / f"1_{n}_init.xlsx").write_bytes(after if n < 8 else before)  # 8 task faults
        (folder / f"1_{n}_golden.xlsx").write_bytes(after)
        words = {"instruction": "Add one.", "instruction_type": "Cell-Level Manipulation"}
        entries.append(
            {"id": n, "spreadsheet_path": f"spreadsheet/{n}", "answer_position": "A1", **words}
        )
    (project.folder / "sheets/dataset.json").write_text(json.dumps(entries))

    data = "data.officeqa=qa.csv", "data.officeqa_corpus=corpus", "data.spreadsheetbench=sheets"
    sweep = sweep_of(Composer().compose(["+sweep=paper", *data]))
    assert [len(cell.benchmark.tasks) for cell in sweep.cells] == [94, 392] * 3
    assert len({trial.key for trial in expand(sweep.cells)}) == 5832
    assert (sweep.report.correction, sweep.report.family) == ("bonferroni", 18)


@pytest.mark.slow
def test_a_right_aggregate_formula_is_a_raw_regression_that_vanishes(project, monkeypatch):
    need("bwrap")
    monkeypatch.setenv("TEST_KEY", KEY)
    data = shared("spreadsheetbench")
    graded = {"56419": (0, "H2:H27"), "57558": ("Deposits", "A2:A3")}

    def solution(task, formulas):
        """What the golden has in the graded range, as typed values or as its own formulas."""
        (golden,) = (data / "spreadsheet" / task).glob("*golden*")
        book, (sheet, cells) = load_workbook(golden, data_only=not formulas), graded[task]
        sheet = book.worksheets[0] if sheet == 0 else book[sheet]
        typed = {c.coordinate: getattr(c.value, "text", c.value) for (c,) in sheet[cells]}
        assert not formulas or all("AGGREGATE" in text for text in typed.values())
        return (
            "python3 - <<'END'\nimport datetime, glob, openpyxl\n"
            "book = openpyxl.load_workbook(glob.glob('*.xlsx')[0])\n"
            f"for cell, value in {typed!r}.items(): book[{sheet.title!r}][cell] = value\n"
            f"book.save('1_{task}_output.xlsx')\nEND"
        )

    def model(request):
        task = "57558" if "Deposits" in request.text else "56419"
        return (
            Say("Done.")
            if turn(request)
            else Shell(solution(task, "Use for tests" in request.text))
        )

    tasks = "benchmark=spreadsheetbench", f"benchmark.path={data}", "benchmark.ids=[56419,57558]"
    with ScriptedServer(model, key=KEY) as server:
        c = project.run(*overrides("claude-code", server, *tasks)).comparison
    assert (c["raw"]["regressions"], c["raw"]["artifacts"]) == (2, {"uncached": 2})
    assert (c["regressions"], c["retained"]) == (0, 2)
    assert c["raw"]["vanished_regressions"] == ["56419", "57558"]
    before = project.trials()
    assert project.run("regrade", "out", "--json").comparison == c  # with the server gone
    assert project.trials().equals(before)
