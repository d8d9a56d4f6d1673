import subprocess
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import File, Outcome, Rubric, Task
from skilltax.core.content import write_files
from skilltax.graders.changes import unified_diff
from skilltax.graders.check import CheckCommand, CheckGrader, check_rubric
from skilltax.sandbox.bubblewrap import Bubblewrap
from skilltax.sandbox.none import NoSandbox

from helpers import need


def grade(*checks, outcome=None, files=(), hidden=(), sandbox=None, timeout_sec=30):
    rubric = check_rubric([CheckCommand(c) if isinstance(c, str) else c for c in checks], hidden)
    aids = SimpleNamespace(sandbox=sandbox or NoSandbox())
    task = Task("t", "p", rubric, tuple(files))
    return CheckGrader(timeout_sec).grade(task, outcome or Outcome(), aids)


@pytest.mark.parametrize(
    ("checks", "passed", "score"),
    [
        (["true"], True, 1),
        (["false"], False, 0),
        (["true", "false"], False, 0.5),
        ([CheckCommand("exit 3", 3)], True, 1),
        ([CheckCommand("true", 3)], False, 0),
        (["echo 0"], True, 1),
        (["echo Score: .25; exit 1"], False, 0.25),
        (["""echo 'x\n{"score": 0.5}'"""], True, 0.5),
        (["""echo "{'score': 0.5, 'ok': True}" """], True, 0.5),
        (["""echo "{'score': np.float64(0.5)}" """], True, 0.5),
        (["echo '{ score: 0.5 }'"], True, 0.5),
        (["""echo 'x\n{\n  "score": 0.5\n}'"""], True, 0.5),
        (["""printf '{"score": 0.5, "why": "%3000s"}' x"""], True, 0.5),
        (["""echo "{'row': {'score': 7}}" """], True, 1),
        (["""echo "{'score': None}" """], None, None),
        (["echo score: 80"], None, None),
        (["echo score: nan"], None, None),
        (["exit 2"], False, 0),
        (["false", "no-such-program"], False, 0),
    ],
)
def test_verdicts(checks, passed, score):
    graded = grade(*checks)
    assert (graded.passed, graded.score, graded.failed) == (passed, score, passed is None)


@pytest.mark.parametrize("kind", [NoSandbox, Bubblewrap])
def test_the_check_sees_the_agents_work_under_its_own_files(kind):
    if kind is Bubblewrap:
        need("bwrap")
    outputs = (File("b", b"B"), File("response.txt", b"!"), File("t", b"!"), File("u/x", b"!"))
    graded = grade(
        'cat a b response.txt t/x u; printf %s "$RESPONSE_TEXT"; test ! -e c',
        outcome=Outcome("r", outputs=outputs, deleted=("c",)),
        files=[File(name, name.encode()) for name in "abc"],
        hidden=[File("t/x", b"t"), File("u", b"u")],
        sandbox=kind(),
    )
    assert (graded.passed, graded.data["checks"][0]["stdout"]) == (True, "aB!tur")


def test_a_long_or_odd_reply_is_never_failed_for_that():
    long = Outcome("x" * 200_000)
    assert grade("grep -q x response.txt", outcome=long).passed
    assert grade('test -n "$RESPONSE_TEXT"', outcome=long).passed is None
    assert grade('test -n "$RESPONSE_TEXT"', outcome=Outcome("a\0\ud800")).passed


TREES = st.dictionaries(
    st.sampled_from(["a", "d/b c", "é"]), st.tuples(st.text("ab\r\n\f", max_size=8), st.booleans())
).map(lambda tree: {p: File(p, text.encode(), mode) for p, (text, mode) in tree.items()})


@given(TREES, TREES)
def test_git_applies_the_diff(tmp_path_factory, old, new):
    folder = tmp_path_factory.mktemp("tree")
    write_files(folder, old.values())
    outcome = Outcome(outputs=tuple(new.values()), deleted=tuple(old.keys() - new.keys()))
    diff = unified_diff(Task("t", "p", Rubric("check"), tuple(old.values())), outcome)
    if diff:
        subprocess.run([need("git"), "apply"], input=diff.encode(), cwd=folder, check=True)
    found = [path for path in folder.rglob("*") if path.is_file()]
    assert {
        File(str(p.relative_to(folder)), p.read_bytes(), bool(p.stat().st_mode & 0o100))
        for p in found
    } == set(new.values())
