"""Whatever a transcript holds, the run can be stored, loaded, phased, aligned and compared."""

import json
import shlex
from pathlib import Path

import pytest
from damage import as_json, corrupted, examples, joined, odd_values, reshaped
from hypothesis import given
from hypothesis import strategies as st

from skilltax.behaviour.alignment import align
from skilltax.behaviour.patterns import Goal, PatternRun, detect
from skilltax.behaviour.phases import actions_of
from skilltax.core import InputError, Outcome, Skill, Step, ToolCall, Trace
from skilltax.traces.atif import from_atif, to_atif
from skilltax.traces.bodies import bodies_read
from skilltax.traces.detect import read_transcript
from skilltax.traces.events import events

RECORDINGS = sorted((Path(__file__).parents[1] / "traces" / "recordings").iterdir())
SKILLS = (Skill("tea", "tea", "Use for tea.", "Steep green leaves for three minutes.\n", ()),)


def written(trace):
    return to_atif(trace, agent="a", version="1", session="s")


RUNS = [read_transcript(path)[1] for path in RECORDINGS]
EVENTS = [events(path.read_text()) for path in RECORDINGS]
ATIF = [written(run.trace) for run in RUNS if run.trace.tool_calls]


def analyse(outcome):
    actions, others = actions_of(outcome.trace), actions_of(RUNS[-1].trace)
    assert align(actions, actions).divergences == 0
    rows = align(others, actions).rows
    assert [right for _, right in rows if right] == actions
    assert set(bodies_read(outcome.trace.steps, SKILLS)) <= {"tea"}
    found = detect(Goal("Write a.py"), PatternRun(outcome), PatternRun(outcome), SKILLS)
    assert not found["surface-anchoring"]


def check(path, data):
    path.write_bytes(data)
    try:
        _, outcome = read_transcript(path)
    except InputError as error:
        assert str(path) in str(error)  # noqa: PT017
        return
    stored = json.dumps(written(outcome.trace), allow_nan=False, ensure_ascii=False).encode()
    loaded = from_atif(json.loads(stored), "stored")
    assert (loaded.usage, loaded.bodies_read) == (outcome.trace.usage, outcome.trace.bodies_read)
    assert written(loaded) == json.loads(stored)
    analyse(outcome)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "transcript"


@examples(120)
@given(st.sampled_from(EVENTS).flatmap(reshaped))
def test_reshaped_events(path, found):
    check(path, "\n".join(map(as_json, found)).encode())


@examples(120)
@given(st.sampled_from(ATIF).flatmap(reshaped))
def test_reshaped_atif(path, document):
    check(path, as_json(document).encode())


@examples(60)
@given(st.sampled_from(RECORDINGS).map(Path.read_bytes).flatmap(corrupted))
def test_corrupted_bytes(path, data):
    check(path, data)


WORDS = """cat cd sh bash python node perl sed awk grep head cp mv rm tee ls find xargs npx uv run
git diff pytest make echo source patch -c -e -i -m -n -lc -5 --help a.py /tmp/a /workspace/b.csv .
.. / skills/tea/SKILL.md skills/*/SKILL.md x=a $x ${x} | && ; > >> < 2> 2>&1 ( ) '' "" <<E 'a b'
[a-"""
scripts = joined(
    [*(f"{word} " for word in WORDS.split()), *"'\"\\\n#", "\nE\n", "open('a.py','w')"], 14
)
TOOLS = [
    "Bash",
    "Bash",
    "shell",
    "exec",
    "Read",
    "Write",
    "apply_patch",
    "Skill",
    "Glob",
    "TodoWrite",
]
KEYS = ["command", "command", "cmd", "input", "code", "file_path", "workdir", "content", "changes"]
arguments = st.dictionaries(
    st.sampled_from(KEYS), st.one_of(scripts, st.lists(scripts, max_size=3), odd_values), max_size=2
)
calls = st.builds(
    ToolCall,
    st.just("c"),
    st.sampled_from(TOOLS),
    scripts.map(lambda script: {"command": script}) | arguments,
    st.sampled_from(
        [None, "", "1 failed", "---\nname: tea\n---\nSteep.", "==> a/SKILL.md <==\n1,5"]
    ),
    st.booleans(),
)


@examples(120)
@given(st.lists(calls, min_size=1, max_size=4))
def test_any_calls(made):
    analyse(Outcome(trace=Trace(tuple(Step("agent", tool_calls=(call,)) for call in made))))


@pytest.mark.parametrize("folder", ["=skill[bold]<u>$z$", "my tea", "a~1", "{tea}?", "it's #1"])
@pytest.mark.parametrize("top", [True, False], ids=["whole", "body only"])
def test_a_folder_with_odd_characters_counts_as_read(folder, top):
    path, skill = f".claude/skills/{folder}/SKILL.md", Skill(folder, folder, "", "Steep.", ())
    text = f"---\nname: {json.dumps(folder)}\n---\n" * top + "Steep."
    for tool, arguments in (
        ("Read", {"file_path": path}),
        ("Bash", {"command": f"cat {shlex.quote(path)}"}),
    ):
        steps = [Step("agent", tool_calls=(ToolCall("c", tool, arguments, text),))]
        assert bodies_read(steps, [skill]) == (folder,)
        assert top or bodies_read(steps) == (folder,)


@pytest.mark.parametrize(
    "command", ["cat s/[ab]/SKILL.md", 'cat "s/$x/SKILL.md"', "sh -c 'cat s/*/SKILL.md'"]
)
def test_a_pattern_is_no_folders_name(command):
    call = ToolCall("c", "Bash", {"command": command}, "Steep.")
    assert bodies_read([Step("agent", tool_calls=(call,))]) == ()


def test_a_sum_too_large_to_store_is_unknown(path):
    usage = {"input_tokens": 2**53 - 1, "cache_read_input_tokens": 1, "output_tokens": 2}
    event = {"type": "assistant", "message": {"content": "Hi.", "usage": usage}}
    path.write_text(json.dumps(event))
    loaded = from_atif(written(read_transcript(path)[1].trace), "stored")
    assert (loaded.usage.input_tokens, loaded.usage.output_tokens) == (None, 2)
