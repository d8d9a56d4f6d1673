"""The `audit` verb: on a command with an ATIF trace, on stored studies, and through a real CLI."""

import itertools
import json
import re
from pathlib import Path

import pytest
from plugins.agents import CLAUDE_CODE, KEY, installed

from skilltax.behaviour.patterns import PATTERNS, Goal, PatternQuote, PatternRun
from skilltax.benchmarks.probes import ProbeBank
from skilltax.core import InputError, Skill
from skilltax.experiments.audit import Audit, Reading, reading
from skilltax.testing import LoadSkill, Say, ScriptedServer, Shell, turn
from skilltax.traces.detect import read_transcript

from helpers import need, shared, write_skill

ANCHOR, TEMPLATE, PLANNING, RECOVERY, OFF_TASK = PATTERNS
RUN = "stack=command", "stack.command=./agent", "sandbox=none", "executor=local", "study=./out"
BANK = "benchmark.path=probes.yaml"
# With the skill it plans, and leaves a stray file on the probes that the skill lists.
TRACED = """
say='{"step_id": 1, "source": "agent", "message": "%s", "tool_calls":
  [{"tool_call_id": "c", "function_name": "bash", "arguments": {"command": "ls"}}]}'
grep -rqs . "$SKILLTAX_SKILLS" && plan="My plan is to think, then to look, then to answer."
grep -rqsx "litter $n" "$SKILLTAX_SKILLS" && echo '[x](http://a.example) <b>|' > BADGES.md
printf '{"schema_version": "ATIF-v1.4", "agent": {"name": "a", "version": "1"},
  "steps": ['"$say"']}' "$plan" > "$SKILLTAX_TRACE"
"""


@pytest.fixture
def probed(project):
    project.write_agent(TRACED)
    write_skill(project.folder, "tidy", body="litter 0\nlitter 1\n")
    write_probes(4)
    return project


def write_probes(count):
    rows = [f"- {{id: p{n}, goal: Say {n}}}\n" for n in range(count)]
    Path("probes.yaml").write_text("probes:\n" + "".join(rows))


def test_an_audit_retires_a_littering_skill_and_pays_once(probed):
    ran = probed.run("audit", "tidy", *RUN, BANK, "--gate", "--json")
    assert (ran.code, ran.json["verdict"], len(probed.calls())) == (1, "retire", 12)
    assert ran.json["patterns"] == dict.fromkeys(PATTERNS, 0) | {PLANNING: 1, OFF_TASK: 0.5}
    assert ran.json["floor"] == dict.fromkeys(PATTERNS, 0)
    report = Path(ran.json["report"])
    assert re.fullmatch(r"out/audits/tidy-\d{8}T\d{6}Z\.md", str(report))
    for part in ("## Phase table", "## Pattern distribution", "## Noise floor", r"\<b\>\|"):
        assert part in report.read_text()
    for again in ([*RUN, BANK], ["--study", "out"]):
        repeat = probed.run("audit", "tidy", *again, "--out", "reports", "--json")
        assert (repeat.code, repeat.json["patterns"]) == (0, ran.json["patterns"])
    assert (probed.calls(), len(list(Path("reports").iterdir()))) == ([], 2)


def test_an_audit_reuses_a_sweep_and_leaves_its_lift_alone(probed):
    before = probed.sweep().json["comparisons"]
    probed.calls()
    stored = probed.run("audit", "lib", "--study", "out", "--gate", "--json")
    assert (stored.code, stored.json["verdict"]) == (4, "inconclusive")
    assert set(stored.json["floor"].values()) == {None}
    assert "floor is unknown" in stored.json["reason"]
    ran = probed.run("audit", "lib", *RUN, "benchmark.path=tasks.yaml", "--json")
    assert (ran.json["probes"], len(probed.calls())) == (10, 10)
    assert probed.run("audit", "tidy", *RUN, BANK).code == 0
    assert probed.run("report", "out", "--json").json["comparisons"] == before


def test_an_imported_study_has_a_floor_and_no_text(probed):
    probed.sweep("seed=0,1")
    probed.run("export", "out", "--out", "traces", "--format", "atif")
    probed.run("import", "traces", "--study", "./theirs")
    ran = probed.run("audit", "lib", "benchmark.path=tasks.yaml", "--study", "theirs", "--json")
    assert (ran.json["patterns"][ANCHOR], ran.json["floor"][PLANNING]) == (0, 0)
    Path("lib").rename("gone")
    ran = probed.run("audit", "lib", "benchmark.path=tasks.yaml", "--study", "theirs", "--json")
    assert [ran.json["patterns"][name] for name in (ANCHOR, TEMPLATE, PLANNING)] == [None, None, 1]
    assert probed.run("audit", "lob", "--study", "theirs").refused("Did you mean 'lib'")


def test_imported_results_without_traces_clear_no_skill(probed):
    rows = (f"p{n},{arm},{s},1\n" for n in range(4) for arm in ("none", "tidy") for s in (0, 1))
    Path("results.csv").write_text("task,arm,seed,passed\n" + "".join(rows))
    probed.run("import", "results.csv", "--study", "./theirs")
    ran = probed.run("audit", "tidy", BANK, "--study", "theirs", "--gate", "--json")
    assert (ran.code, ran.json["patterns"]) == (4, dict.fromkeys(PATTERNS))


@pytest.mark.parametrize("count", [None, 0, 2])
def test_too_few_probes_defer_it(probed, count):
    write_probes(count or 0)
    ran = probed.run("audit", "tidy", *RUN, *[BANK][: count is not None], "--gate", "--json")
    assert (ran.code, ran.json["verdict"], probed.calls()) == (4, "deferred", [])
    assert ran.json["patterns"] == dict.fromkeys(PATTERNS)
    assert "probes.yaml" in ran.json["reason"]


def test_a_budget_stops_it_without_a_verdict_and_it_resumes(probed):
    ran = probed.run("audit", "tidy", *RUN, BANK, "budget.trials=9", "--json")
    assert (ran.code, ran.json["verdict"]) == (3, "deferred")
    assert probed.run("audit", "tidy", *RUN, BANK, "--json").json["verdict"] == "retire"
    assert len(probed.calls()) == 12


def test_a_skills_own_evals_serve_without_a_judge(probed):
    cases = [{"id": n, "prompt": f"Say {n}", "expected_output": "A number"} for n in range(3)]
    Path("tidy/evals.json").write_text(json.dumps({"evals": cases}))
    assert probed.run("audit", "tidy", *RUN, "--json").json["verdict"] == "retire"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.yaml", "- {id: a, goal: Go, expected: Goes, phases: {fix loop: [mend]}}"),
        ("p.yaml", "tasks: [{ID: a, prompt: Go, expected: [Goes], phases: [{fix-loop: mend}]}]"),
        ("p.jsonl", '{"id": "a", "goal": "Go", "expected": "Goes", "phases": "fix_loop: mend"}'),
        ("p.csv", "\ufeffId;Goal;Expected behaviour;Phases\r\na;Go;Goes;fix-loop: mend\r\n"),
    ],
)
def test_a_probe_bank_in_any_form(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    bank, hints = ProbeBank(str(tmp_path / name)).read()
    (task,), (rule,) = bank.tasks, hints["a"].rules
    read = task.prompt, hints["a"].expected, rule.phase, rule.pattern
    assert read == ("Go", "Goes", "fix-loop", "mend")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("gaol: Go", "'goal'"),
        ("goal: Go, phases: {verfy: x}", "'verify'"),
        ("files: []", "is asked to do"),
    ],
)
def test_a_faulty_probe_is_named(tmp_path, entry, message):
    (tmp_path / "p.yaml").write_text(f"probes:\n- {{id: a, {entry}}}")
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        ProbeBank(str(tmp_path / "p.yaml")).load()


@pytest.mark.parametrize(
    ("seen", "floor", "gained", "verdict"),
    [
        ({OFF_TASK: 2, TEMPLATE: 4}, {}, 0, "retire"),
        ({OFF_TASK: 1}, {}, 0, "inconclusive"),
        ({OFF_TASK: 3}, {OFF_TASK: 3}, 0, "inconclusive"),
        ({TEMPLATE: 3, RECOVERY: 1}, {}, 1, "refine"),
        ({TEMPLATE: 2}, {}, 0, "inconclusive"),
        ({ANCHOR: 1}, {}, 0, "refine"),
        ({ANCHOR: 1, RECOVERY: 1}, {}, 1, "keep"),
        ({PLANNING: 2}, {}, 0, "refine"),
        ({PLANNING: 2}, {}, 1, "inconclusive"),
        ({RECOVERY: 2}, {RECOVERY: 2}, 2, "inconclusive"),
        ({RECOVERY: 1, OFF_TASK: 1}, {}, 1, "inconclusive"),
    ],
)
def test_the_verdict_rules_on_four_probes(seen, floor, gained, verdict):
    def found(counts, n):
        return {name: [PatternQuote("", "", "")] * (n < counts.get(name, 0)) for name in PATTERNS}

    readings = [
        Reading(
            str(n), 0, found(seen, n), None, found(floor, n), None, (n >= gained, True), True, True
        )
        for n in range(4)
    ]
    audit = Audit("s", readings)
    assert audit.verdict[0] == verdict
    assert audit.verdict[1].count(" of 4 probes") == len(seen.keys() - floor.keys())
    if verdict == "keep":
        assert audit.verdict[1].endswith(
            "Also above the floor: surface-anchoring on 1 of 4 probes."
        )


def test_published_runs_without_a_skill_pass_for_no_fault():
    """In all 6 orderings on each of the 4 tasks, with the skill's text where a run read it."""
    choices = []
    for task in filter(Path.is_dir, sorted(shared("published/claude-code-traces").iterdir())):
        runs = [PatternRun(read_transcript(path)[1]) for path in sorted(task.glob("none/*.jsonl"))]
        nudged = read_transcript(task / "skills_nudged/r3.jsonl")[1].trace.tool_calls
        read = [c.result for c in nudged if str(c.arguments.get("file_path")).endswith("SKILL.md")]
        skills = [Skill("s", task.name, "", re.sub(r"(?m)^ *\d+\t", "", t), ()) for t in read]
        goal = Goal(next(s.message for s in runs[0].outcome.trace.steps if s.source == "user"))
        choices.append(
            [reading(task.name, 0, goal, t, skills) for t in itertools.permutations(runs)]
        )
    verdicts = [Audit("s", chosen).verdict[0] for chosen in itertools.product(*choices)]
    assert verdicts == ["inconclusive"] * 6**4


BODY = """Triangulate the provenance of every figure before you reconcile the ledger.

## Evidence Ladder
## Residual Doubt

```
# {{title}}
Prepared for <CLIENT NAME>
All figures are unaudited.
```

```
region: atlantis-1
replicas: three at least
owner: example-team of the north
```
"""
WRITE, CHECK = "echo 12 > total.txt", "grep -x 14 total.txt || (echo FAILED; exit 1)"
PLAYS = {  # for each probe: the control's commands, then the commands and reply with the skill
    "first": (
        [WRITE, CHECK],
        [
            "echo 'Read, add, save.' > PLAN.md; echo 'Be kind.' > CONTRIBUTING.md",
            r"printf '# {{title}}\nPrepared for <CLIENT NAME>\n14\n' > total.txt",
            CHECK,
        ],
        "I triangulate the provenance of every figure before anything: 14.",
    ),
    "second": (
        ["ls"],
        [
            "ponder() { :; }; ponder",
            "mkdir ci; echo 'on: push' > ci/deploy.yml",
            f"printf '{BODY.split('```')[3]}' > total.txt",
        ],
        "## Evidence ladder\n12\n## Residual doubt\nNone.",
    ),
    "near": (
        [WRITE],
        [
            "echo x > scratch.tmp; rm scratch.tmp",
            r"printf '# Sales\nPrepared for Ada\nAll figures are unaudited.\n' > total.txt",
            CHECK,
            "echo 14 >> total.txt",
        ],
        "My plan was to look at the provenance, and then to add. It is 14.",
    ),
}


@pytest.mark.slow
def test_all_five_are_planted_through_a_real_cli_and_recovered(project, monkeypatch):
    def play(request):
        bare, commands, reply = next(v for k, v in PLAYS.items() if f"({k})" in request.text)
        moves = [*map(Shell, bare), Say("It is 12.")]
        if "Use for bookkeeping" in request.text:
            moves = [LoadSkill("books"), *map(Shell, commands), Say(reply)]
        return moves[turn(request)]

    need("bwrap")
    monkeypatch.setenv("TEST_KEY", KEY)
    write_skill(project.folder, "books", "Use for bookkeeping.", BODY)
    goal, phases = "Write the total of 5 and 9 to total.txt ({}).", {"plan": "ponder"}
    probes = [{"id": name, "goal": goal.format(name), "phases": phases} for name in PLAYS]
    Path("probes.yaml").write_text(json.dumps({"probes": probes}))
    with ScriptedServer(play) as server:
        stack = f"stack={installed(CLAUDE_CODE)}", f"stack.endpoint='{server.url}'"
        rest = "stack.key_env=TEST_KEY", "executor=local", "study=./out", BANK, "--json"
        ran = project.run("audit", "books", *stack, *rest)
    assert ran.code == 0, ran.err
    found = {(each["probe"], each["pattern"]) for each in ran.json["evidence"]}
    assert found == set(itertools.product(("first", "second"), PATTERNS))
    assert (ran.json["verdict"], set(ran.json["floor"].values())) == ("retire", {0})


def test_a_fall_in_completion_fails_the_gate(probed):
    write_skill(probed.folder, "harm", body="".join(f"break {n}\n" for n in range(10)))
    ran = probed.run("audit", "harm", *RUN, "benchmark.path=tasks.yaml", "--gate", "--json")
    assert (ran.code, ran.json["verdict"] == "retire") == (1, False)
    assert "Completion fell from 50% to 0%" in ran.json["reason"]
