import subprocess
import sys

import pytest

from skilltax.core import InputError
from skilltax.testing import check_stack

AGENT = """
import json, os, pathlib, subprocess, sys, urllib.request

url, key, skills = sys.argv[1:]
listing = ["Skills:"]
for path in pathlib.Path(skills).glob("*/SKILL.md"):
    description = path.read_text().split("description: ")[1].splitlines()[0]
    listing.append(f"- {path.parent.name}: {description} (file: {path})")
system = {"role": "system", "content": "\\n".join(listing)}
messages = [system, {"role": "user", "content": sys.stdin.read()}]
tools = [{"type": "function", "function": {"name": "bash"}}]
while True:
    body = json.dumps({"model": "m", "messages": messages, "tools": tools}).encode()
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    request = urllib.request.Request(url + "/v1/chat/completions", body, headers)
    message = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    if not message.get("tool_calls"):
        break
    [call] = message["tool_calls"]
    command = json.loads(call["function"]["arguments"])["command"]
    output = subprocess.getoutput(command)
    messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": output}]
print(message["content"])
"""

PLUGIN = """
import os
from dataclasses import replace
from pathlib import Path

from skilltax.plugin import *


class Small(CliHarness):
    cli = AgentProgram(str(Path(__file__).with_name("agent") / "main.py"))
    api = "chat"

    def launch(self, run):
        return Launch([run.program, run.url, run.key, run.skills], {})
"""

STACK = "_target_: harness.Small\nmodel: m\nendpoint: http://127.0.0.1:1\n"

CARELESS = """
    def run(self, job, sandbox):
        outcome = super().run(job, sandbox)
        trace = replace(outcome.trace, usage=Usage(), bodies_read=())
        return replace(outcome, status="graded", fault=None, trace=trace, outputs=())
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    def write(*edits, methods=""):
        folder = tmp_path / "plugins" / "small"
        (folder / "agent").mkdir(parents=True)
        files = {"agent/main.py": AGENT, "harness.py": PLUGIN + methods, "small.yaml": STACK}
        for old, new in edits:
            [name] = [name for name, text in files.items() if old in text]
            files[name] = files[name].replace(old, new)
        for name, text in files.items():
            (folder / name).write_text(text)

    monkeypatch.chdir(tmp_path)
    return write


def suite(*overrides):
    argv = [sys.executable, "-m", "skilltax.testing", *overrides]
    return subprocess.run(argv, capture_output=True, text=True)


def failures(*overrides, **options):
    checks = check_stack("stack=small", "sandbox=none", *overrides, **options)
    return {check.name: check.reason for check in checks if not check.passed}


@pytest.mark.slow
def test_a_sound_plugin_passes(plugin, tmp_path):
    plugin()
    ran = suite("stack=small", "sandbox=none")
    assert [line[:4] for line in ran.stdout.splitlines()] == ["pass"] * 10, ran.stdout
    assert ran.returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["plugins"]


@pytest.mark.slow
def test_a_leaked_key_a_built_in_skill_and_a_lost_reply_are_caught(plugin):
    plugin(
        ("run.skills], {}", 'run.skills], {"K": os.environ[self.key_env]}'),
        ('["Skills:"]', '["Skills:", "- review: Use for code reviews."]'),
        ('print(message["content"])', 'print("Done")'),
    )
    failed = failures()
    assert failed.keys() == {"key", "control", "gain", "regression"}
    assert "trace.json" in failed["key"]
    assert "review" in failed["control"]
    assert "Done" in failed["gain"]


@pytest.mark.slow
def test_a_careless_outcome_is_caught(plugin):
    plugin(methods=CARELESS)
    assert failures().keys() == {"tokens", "body read", "files", "401"}


@pytest.mark.slow
def test_a_trial_lost_to_a_500_is_caught(plugin):
    plugin()
    assert "500" in failures("+stack.patience_sec=0")


@pytest.mark.slow
def test_a_key_that_is_not_sent_is_caught(plugin):
    plugin(methods='\n    def login(self):\n        return Upstream(self.endpoint + "/v1")\n')
    assert failures().keys() == {"key"}


def test_a_sweep_that_cannot_start_is_one_failure(plugin):
    plugin(("{description}", "{description[:9]}"))
    ran = suite("stack=small", "sandbox=none")
    [line] = ran.stdout.splitlines()
    assert (ran.returncode, line.split()[:2]) == (1, ["FAIL", "sweep"])
    assert "cuts the description" in line


def test_a_sweep_that_does_not_end_is_one_failure(plugin):
    plugin()
    assert "did not end" in failures(timeout_sec=0)["sweep"]


@pytest.mark.parametrize(
    "overrides",
    [[], ["stack=a,b"], ["stack=a", "++stack.endpoint=x"], ["stack=a", "benchmark.path=x"]],
)
def test_overrides_that_would_change_the_checks_are_refused(overrides):
    with pytest.raises(InputError):
        check_stack(*overrides)


def test_bad_input_exits_2():
    ran = suite()
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "stack=" in ran.stderr
