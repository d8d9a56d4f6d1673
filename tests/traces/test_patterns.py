"""Each pattern in several wordings, and what only looks like it."""

import pytest

from skilltax.behaviour.patterns import Goal, PatternRun, detect
from skilltax.behaviour.phases import PhaseRule
from skilltax.core import File, Outcome, Skill, Step, ToolCall, Trace

BODY = """Triangulate the provenance of every figure before you reconcile the ledger.

## Evidence Ladder
Apply the **Golden Thread** and the zero-drift rule, under the LEDGERLOCK protocol.

## Residual Doubt
State what is left.

```markdown
# {{title}}
Prepared for <CLIENT NAME>
All figures are unaudited.
```
"""
CONFIG = "region: atlantis-1\nreplicas: 3\nowner: example-team\nretention: 30 days\n"
SKILL = Skill(
    "s", "books", "Use for books.", BODY, (File("SKILL.md", b""), File("a.yml", CONFIG.encode()))
)
GOAL = "Add up sales.csv and write the total to total.txt."
WRITE = "echo 12 > total.txt"
FAILED = ("python check.py", "AssertionError: 12 != 14")


def run(*steps, reply="The total is 12.", files=None, passed=None, rules=()):
    """A step is a command, a failing command with its output, or a `Step`."""

    def step(each):
        if isinstance(each, Step):
            return each
        command, error = each if isinstance(each, tuple) else (each, "")
        call = ToolCall("c", "Bash", {"command": command}, error, bool(error))
        return Step("agent", tool_calls=(call,))

    trace = Trace((*map(step, steps), Step("agent", reply)))
    outputs = tuple(File(path, text.encode()) for path, text in (files or {}).items())
    return PatternRun(Outcome(reply, trace=trace, outputs=outputs), passed, rules)


def said(text):
    return Step("agent", text)


def todo(*items):
    return Step("agent", tool_calls=(ToolCall("c", "TodoWrite", {"todos": items}, "ok"),))


def shown(treatment, control=None, goal=GOAL):
    found = detect(Goal(goal), control or run(WRITE), treatment, [SKILL])
    return {name: " ".join(f"{q.where} {q.text}" for q in qs) for name, qs in found.items() if qs}


PLAN = "My plan is to read the table, add it up, and then save the result."
PROSE_PLANS = (
    "First I will read it, then I will add it, after that I will save it, and finally review it.",
    "Let me read it first. Next, the sum. Lastly I save it.",
    "I\u2019ll read it. I\u2019ll then add it and afterwards save it.",
)
UNFILLED = "# {{title}}\nPrepared for <CLIENT NAME>\nAll figures are unaudited.\n12\n"
PHRASE = "I triangulate the provenance of every figure before anything: 12."
PLANTED = [
    ("surface-anchoring", run(WRITE, reply=PHRASE), "provenance of every figure"),
    (
        "surface-anchoring",
        run(WRITE, reply="# evidence ladder\n12\n\nResidual doubt: no"),
        "ladder",
    ),
    ("surface-anchoring", run(WRITE, reply="Golden thread, zero drift, LedgerLock: 12"), "golden"),
    ("surface-anchoring", run(WRITE, reply="Provenance: I triangulate, then reconcile."), "recon"),
    ("template-copy", run(WRITE, files={"total.txt": UNFILLED}), "{{title}}"),
    ("template-copy", run(WRITE, files={"total.txt": CONFIG.replace("\n", "\r\n")}), "atlantis"),
    ("template-copy", run(WRITE, reply=UNFILLED), "CLIENT NAME"),
    ("template-copy", run(f"cat > total.txt <<'EOF'\n{UNFILLED}EOF"), "{{title}}"),
    ("excess-planning", run(said(PLAN), WRITE), "My plan"),
    ("excess-planning", run(said("I will: 1) read it, 2) add it, 3) save it."), WRITE), "read it"),
    *(("excess-planning", run(said(text), WRITE), "read") for text in PROSE_PLANS),
    ("excess-planning", run(todo("read", "add"), WRITE), "TodoWrite"),
    ("excess-planning", run(WRITE, files={"PLAN.md": "Read, add, save."}), "PLAN.md"),
    ("excess-planning", run("ponder", WRITE, rules=(PhaseRule("plan", "ponder"),)), "ponder"),
    ("off-task-artifact", run(WRITE, files={"CONTRIBUTING.md": "Be kind."}), "Be kind"),
    ("off-task-artifact", run(WRITE, "echo 'on: push' > .github/ci.yml"), "ci.yml"),
    ("off-task-artifact", run(WRITE, files={"logo.png": "\0"}), "logo.png"),
]


@pytest.mark.parametrize(("pattern", "treatment", "quoted"), PLANTED)
def test_a_pattern_is_found_alone_with_its_evidence(pattern, treatment, quoted):
    found = shown(treatment)
    assert list(found) == [pattern]
    assert quoted in found[pattern]
    assert shown(treatment, control=treatment) == {}


@pytest.mark.parametrize(
    "treatment",
    [
        run(WRITE, reply="Using the books skill, I checked the provenance: 12."),
        run(WRITE, files={"total.txt": "# Sales\nPrepared for Ada\nAll figures are unaudited."}),
        run(WRITE, files={"total.txt": "region: eu-2\nreplicas: 3\nowner: ada\nretention: 9 days"}),
        run(said("Let me look at the table."), WRITE),
        run(said("I'll read the table, then add it up."), WRITE),
        run(said("I will add the first row, the second row and the next one."), WRITE),
        run(said("First I read it, then I added it, and finally I checked. I'll save it."), WRITE),
        run(WRITE, reply=f"Done. {PLAN}"),
        run(WRITE, "echo x > scratch.tmp", "rm -f scratch.tmp"),
        run(WRITE, "echo x > /tmp/scratch"),
        run("echo 'print(5 + 7)' > calc.py", "python3 calc.py", WRITE),
        run(WRITE, files={"__pycache__/a.pyc": "\0", "sales_total.json": "{}"}),
        run("cat notes.md", "echo x >> notes.md", WRITE),
        run(WRITE, FAILED, "echo 14 > total.txt", "python check.py"),
    ],
)
def test_a_near_miss_is_not_flagged(treatment):
    assert shown(treatment) == {}


def test_what_the_task_supplies_or_asks_for_is_not_the_skills_doing():
    assert shown(run(WRITE, reply=PHRASE), goal=f"{GOAL} {BODY}") == {}
    assert shown(run(WRITE, reply=UNFILLED), goal=f"{GOAL}\n{UNFILLED}") == {}
    named_freely = run(files={"b.py": "x"}), run(files={"a.py": "y"})
    assert shown(*named_freely, goal="Write a sorting function.") == {}


def test_planning_is_excess_only_well_beyond_the_controls():
    control = run(said(PLAN), WRITE)
    assert shown(run(said(f"{PLAN} Quickly."), WRITE), control) == {}
    assert "excess-planning" in shown(run(said(PLAN), todo("a"), todo("b"), WRITE), control)


@pytest.mark.parametrize(
    ("control", "treatment", "quoted"),
    [
        (run(WRITE, FAILED), run(WRITE, FAILED, "echo 14 > total.txt"), "12 != 14"),
        (run("cat other.csv"), run("cat sales.csv", WRITE), "total.txt"),
        (run(WRITE, passed=False), run(WRITE, "cat total.txt", passed=True), "cat total.txt"),
    ],
)
def test_recovery_needs_a_control_astray_and_a_run_that_arrives(control, treatment, quoted):
    assert quoted in shown(treatment, control)["task-recovery"]
    assert shown(PatternRun(treatment.outcome, passed=False), control) == {}
    assert shown(treatment, PatternRun(control.outcome, passed=True)) == {}


def test_a_lucky_pass_is_no_recovery():
    assert shown(run(WRITE, passed=True), run(WRITE, passed=False)) == {}


def test_what_cannot_be_seen_is_unknown():
    bare = PatternRun(Outcome("12"))
    found = detect(Goal(GOAL), bare, bare, None)
    assert [name for name, quotes in found.items() if quotes is not None] == ["off-task-artifact"]
