import json
import pickle
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import Arm, File, InputError, Job, Skill, Usage
from skilltax.harnesses.command import CommandHarness
from skilltax.sandbox.bubblewrap import Bubblewrap
from skilltax.sandbox.none import NoSandbox

from helpers import need

SKILL = Skill("s", "s", "Use it.", "Body.", (File("SKILL.md", b"text"),))
PYTHON = shlex.quote(sys.executable)


@pytest.fixture(params=[NoSandbox, Bubblewrap])
def sandbox(request):
    if request.param is Bubblewrap:
        need("bwrap")
    return request.param()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path.absolute())


def run(harness, sandbox, arm=None):
    return harness.run(Job("t", "Q?", (File("in", b"1"),), arm or Arm("none"), 7), sandbox)


def shell(script, **settings):
    return CommandHarness(("sh", "-c", script), **settings)


def version(command, **settings):
    return CommandHarness(command, **settings).pin().version


def test_the_contract(sandbox):
    harness = shell('cat; echo " $SKILLTAX_SEED"; ls "$SKILLTAX_SKILLS"; cp in out; echo oh >&2')
    control = run(harness, sandbox)
    assert (control.reply, control.status) == ("Q? 7\n", "graded")
    assert control.outputs == (File("out", b"1"),)
    assert control.transcript == b"--- stdout\nQ? 7\n\n--- stderr\noh\n\n"
    assert run(harness, sandbox, Arm("a", (SKILL,))).reply == "Q? 7\ns\n"
    forced = Arm("a", (SKILL,), forced=True)
    assert run(harness, sandbox, forced).reply == f"{forced.context}Q? 7\ns\n"


@pytest.mark.parametrize(
    "command",
    [
        "./agent",
        "agent",
        "my dir/agent",
        "'my dir/agent' --flag",
        "sh agent",
        "./link",
        "./agent.py",
        "./env.py",
        f"{PYTHON} agent.py --flag",
        "sh -c 'true && echo ok'",
    ],
)
def test_commands_run_from_another_folder(command, sandbox, monkeypatch):
    for name in ("agent", "my dir/agent"):
        write(name, "#!/bin/sh\necho ok\n")
    Path("link").symlink_to("my dir/agent")
    write("agent.py", f"#!{sys.executable}\nimport yaml, ssl\nprint('ok')\n")
    write("env.py", "#!/usr/bin/env python3\nprint('ok')\n")
    sent = pickle.dumps(CommandHarness(command))
    monkeypatch.chdir("/")
    outcome = run(pickle.loads(sent), sandbox)
    assert (outcome.detail, outcome.reply) == ("", "ok\n")


@given(st.lists(st.text("ab '\"$*\\-=é", max_size=6), max_size=4))
def test_arguments_arrive_as_typed(arguments):
    harness = CommandHarness(shlex.join(["printf", "%s,", "first", *arguments]))
    assert run(harness, NoSandbox()).reply.split(",") == ["first", *arguments, ""]


def test_the_folder_around_the_script_stays_hidden():
    need("bwrap")
    write("answers.yaml", "42")
    write("helper.py", "")
    write("agent.py", "import os, sys, helper; print(*sorted(os.listdir(sys.path[0])))")
    harness = CommandHarness(f"{PYTHON} -B agent.py", files=("helper.py",))
    assert run(harness, Bubblewrap()).reply == "agent.py helper.py\n"


def test_the_key_follows_content_not_paths(tmp_path):
    def command(folder):
        return ("sh", str(tmp_path / folder / "agent"), f"--log={tmp_path / folder}/calls.txt")

    write("a/agent", "echo 1")
    first = version(command("a"))
    write("a/calls.txt", "1")
    shutil.copytree("a", "b")
    assert version(command("a")) == version(command("b")) == first
    assert "calls.txt" in CommandHarness(command("a")).prepare([], NoSandbox())[0]
    assert version((*command("a"), "--fast")) != first
    assert version(command("a"), files=("a/calls.txt",)) != first
    write("b/agent", "echo 2")
    assert version(command("b")) != first


@pytest.mark.parametrize("command", ["./x.sh", "env sh x.sh", "sh -c 'sh {}; true'"])
def test_editing_the_agent_changes_the_key(command):
    command = command.format(write("x.sh", "#!/bin/sh\necho 1"))
    first = CommandHarness(command)
    write("x.sh", "#!/bin/sh\necho 2")
    assert version(command) != first.pin().version
    assert "edited during the sweep" in run(first, NoSandbox()).detail


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("./agnet", "", "Did you mean 'agent'"),
        ("sh agent.sh", "", "'agent.sh' was not found"),
        ("./agent", "#!/bin/sh\r\n", "CRLF"),
        ("./agent", "\ufeff#!/bin/sh\n", "byte order mark"),
        ("./agent", "echo 1", "no #! line"),
        ("./agent", "#!/usr/bin/env no-such\n", "interpreter 'no-such'"),
        ("./plain", "", r"chmod \+x"),
        ("./agent | cat", "", "sh -c"),
        ("sh -c 'echo", "", "quot"),
        (".", "", "is a folder"),
        ("", "", "is empty"),
    ],
)
def test_bad_commands(command, text, message):
    write("agent", text)
    Path("plain").write_text("#!/bin/sh\n")
    with pytest.raises(InputError, match=message):
        CommandHarness(command)


def test_errors_and_limits(sandbox):
    failed = run(shell("echo 42; seq 9999 >&2; echo broke >&2; exit 3"), sandbox)
    assert failed.status == "error"
    assert "code 3" in failed.detail
    assert failed.detail.endswith("9999\nbroke")
    assert run(shell("sleep 60", timeout_sec=0.1), sandbox).status == "limit"
    flood = run(shell("yes"), sandbox)
    assert (flood.status, len(flood.reply)) == ("limit", 2**20)


def test_secrets_stay_out(sandbox, monkeypatch):
    held = {"A_API_KEY": "held", "DB": "pg://me:held@db", "X": "sk-held" + "0" * 20}
    for name, value in {**held, "RAY_X": "held", "MY_TOKEN": 'chosen"one', "MODE": "m"}.items():
        monkeypatch.setenv(name, value)
    harness = shell('env | tee out "$SKILLTAX_TRACE"; env >&2; exit 1', env=("MY_TOKEN",))
    outcome = run(harness, sandbox)
    assert "MY_TOKEN=[redacted MY_TOKEN]" in outcome.reply
    assert ("\nMODE=m\n" in f"\n{outcome.reply}") == (sandbox.kind == "none")
    for word in (b"held", b"chosen"):
        assert word not in pickle.dumps(outcome)


def test_env_takes_names_that_are_set():
    with pytest.raises(InputError, match="names, not values"):
        shell("true", env=("KEY=value",))
    with pytest.raises(InputError, match="NOT_SET is not set"):
        shell("true", env=("NOT_SET",)).prepare([], None)


def test_a_trace_is_read_and_redacted(sandbox, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", 'chosen"one')
    step = {"step_id": 1, "source": "agent", "message": 'chosen"one'}
    step["metrics"] = {"prompt_tokens": 10, "completion_tokens": 2}
    trace = {"schema_version": "ATIF-v1.4", "agent": {"name": "a", "version": "1"}, "steps": [step]}
    script = f'printf %s {shlex.quote(json.dumps(trace))} > "$SKILLTAX_TRACE"'
    outcome = run(shell(script, env=("MY_TOKEN",)), sandbox)
    assert (outcome.trace.usage.input_tokens, outcome.outputs) == (10, ())
    assert outcome.trace.steps[0].message == "[redacted MY_TOKEN]"


@pytest.mark.parametrize("text", ["{broken", "[1]", '{"steps": 3}', "[" * 5000], ids=len)
def test_a_malformed_trace_keeps_the_trial(text):
    outcome = run(shell(f"echo '{text}' > \"$SKILLTAX_TRACE\"; echo 42"), NoSandbox())
    assert (outcome.status, outcome.reply, outcome.trace.usage) == ("graded", "42\n", Usage())
    assert text.encode() in outcome.transcript


def test_a_module_beside_the_script_must_be_listed():
    write("ag/main.py", "import os, lib\n")
    write("ag/lib.py", "from deep import x\n")
    write("ag/deep/__init__.py", "x = 1\n")
    command = f"{PYTHON} ag/main.py"
    with pytest.raises(InputError, match=r"'stack\.files=\[ag/lib\.py,ag/deep\]'"):
        CommandHarness(command).prepare([], Bubblewrap())
    before = CommandHarness(command).conditions(NoSandbox())
    write("ag/deep/__init__.py", "x = 2\n")
    assert CommandHarness(command).conditions(NoSandbox()) != before
    assert CommandHarness(command, files=("ag",)).prepare([], Bubblewrap()) == []


def test_a_file_that_the_sandbox_hides_gets_a_hint(sandbox):
    hinted = "stack.files" in run(shell("cat absent"), sandbox).detail
    assert hinted == isinstance(sandbox, Bubblewrap)


def test_a_missing_package_names_the_python_that_lacks_it(sandbox):
    detail = run(CommandHarness(f"{PYTHON} -c 'import unheard_of'"), sandbox).detail
    assert "so install its packages there" in detail
