"""The built-in agent, in the real sandbox, against servers on loopback."""

import json
import re
import time
from pathlib import Path

import pytest
from servers import raw_server, said

from skilltax.core import Arm, File, Job
from skilltax.harnesses.api import ApiHarness, tools
from skilltax.proxy import provider
from skilltax.sandbox.bubblewrap import Bubblewrap
from skilltax.search.folder import FolderSearch
from skilltax.skills.library import read_library
from skilltax.testing import Call, Fail, LoadSkill, Say, ScriptedServer, Shell, check_stack, turn

from helpers import need, write_skill

APIS = ["chat", "messages", "responses"]
BODY = "High water at the north quay always comes at seven, whatever the almanac says."
KEY = "sk-test-0123456789abcdef"
RECORDINGS = Path(__file__).with_name("recordings")
NO_SKILLS = Arm("none")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    need("bwrap")
    monkeypatch.setattr(provider, "_BACKOFF_SEC", (0.01, 0.02))


@pytest.fixture
def arm(tmp_path):
    write_skill(tmp_path / "skills", "tides", "Use for tides. " * 68, BODY)
    return Arm("lib", read_library(tmp_path / "skills").skills)


def run(server, arm=NO_SKILLS, files=(), prompt="When?", **settings):
    agent = ApiHarness(model="m", endpoint=server.url, **settings)
    agent.prepare([arm], Bubblewrap())
    return agent.run(Job("t", prompt, tuple(files), arm, 0), Bubblewrap())


def play(*actions, **settings):
    with ScriptedServer(lambda request: [*actions, Say("7")][turn(request)]) as server:
        return run(server, **settings)


def sweep(project, server, *more):
    stack = "stack=api", "stack.model=m", f"stack.endpoint={server.url}", "stack.concurrency=1"
    return project.run(*stack, *project.BASE[2:4], *project.BASE[5:], *more, "--json")


@pytest.mark.slow
@pytest.mark.parametrize("api", APIS)
def test_it_passes_the_conformance_suite(api, project):
    checks = check_stack("stack=api", "stack.model=m", f"stack.api={api}")
    assert (len(checks), [str(check) for check in checks if not check.passed]) == (10, [])


@pytest.mark.parametrize("api", APIS)
def test_a_first_request_is_small_and_a_body_comes_only_when_loaded(api, arm):
    with ScriptedServer(lambda r: Say("7") if turn(r) else LoadSkill("tides")) as server:
        outcome = run(server, arm, api=api)
    first, second = server.requests
    assert len(json.dumps(first.body)) < 4000
    assert '"enum": ["tides"]' in json.dumps(first.body)
    assert (BODY in first.text, BODY in second.text) == (False, True)
    assert (outcome.status, outcome.reply, outcome.trace.bodies_read) == ("graded", "7", ("tides",))


def test_files_last_between_commands_and_skills_are_read_only(arm):
    outcome = play(
        Shell("echo a > /tmp/x; echo b > made.txt; cat; touch ~/.agents/skills/y"),
        Call("read_file", {"path": "/tmp/x"}),
        Call("read_file", {"path": "~/.agents/skills/tides/SKILL.md"}),
        Call("read_file", {"path": "nothing here.txt"}),
        Call("read_file", {"path": "book.xlsx"}),
        Shell(f"seq 100000 # {'long ' * 50_000}"),
        arm=arm,
        files=[File("book.xlsx", b"PK\0\0")],
    )
    wrote, tmp, skill, absent, binary, long = outcome.trace.tool_calls
    assert wrote.failed
    assert "Read-only" in wrote.result
    assert (tmp.result, BODY in skill.result) == ("a", True)
    assert (absent.failed, binary.failed) == (True, True)
    assert len(long.result) < 21_000
    assert long.result.endswith("100000")
    assert outcome.outputs == (File("made.txt", b"b\n"),)


def test_a_wrong_call_is_answered_and_is_not_sent_back_malformed(arm):
    calls = [("shell", '{"command": "ls'), ("nothing", "{}"), ("load_skill", '{"name": "x"}')]
    wrong = [{"id": name, "function": {"name": name, "arguments": text}} for name, text in calls]
    replies = iter([(200, {"choices": [{"message": {"tool_calls": wrong}}]}), said("7")])
    with raw_server(lambda _: next(replies)) as server:
        outcome = run(server, arm)
    assert [call.failed for call in outcome.trace.tool_calls] == [True] * 3
    sent = server.requests[1].body["messages"][2]["tool_calls"]
    assert [json.loads(call["function"]["arguments"]) for call in sent] == [{}, {}, {"name": "x"}]
    assert outcome.reply == "7"


def test_search_is_a_tool_of_its_arm(tmp_path):
    (tmp_path / "almanac.txt").write_text("The tide is heliotrope.")
    arm = Arm("none", search=FolderSearch(str(tmp_path)))
    outcome = play(Call("search", {"query": "tide"}), arm=arm)
    assert "heliotrope" in outcome.trace.tool_calls[0].result
    assert [search.query for search in outcome.trace.searches] == ["tide"]


def test_its_limits_fail_the_trial(monkeypatch):
    with ScriptedServer(lambda _: Shell("true")) as server:
        assert run(server, max_turns=3).status == "limit"
    assert len(server.requests) == 3
    started = time.monotonic()
    outcome = play(Shell("sleep 60"), timeout_sec=0.5)
    assert (outcome.status, "time" in outcome.detail) == ("limit", True)
    assert time.monotonic() - started < 50
    with raw_server(lambda _: said("Well, ", finish="length")) as server:
        assert run(server).status == "limit"
    monkeypatch.setattr(tools, "COMMAND_SEC", 0.3)
    outcome = play(Shell("sleep 60"))
    assert (outcome.status, outcome.trace.tool_calls[0].failed) == ("graded", True)


def test_without_tools_one_request_holds_the_skill_and_the_files(arm):
    with raw_server(lambda _: said("7")) as server:
        outcome = run(server, arm, [File("a.csv", b"x,1\n")], tools=False)
    (request,) = server.requests
    assert "tools" not in request.body
    assert BODY in request.text
    assert "x,1" in request.text
    assert (outcome.reply, outcome.trace.bodies_read) == ("7", ("tides",))


def test_an_empty_reply_is_waited_out_and_billed():
    replies = iter([said("", completion_tokens=0), said("7")])
    with raw_server(lambda _: next(replies)) as server:
        outcome = run(server)
    assert (outcome.reply, outcome.trace.usage.input_tokens) == ("7", 2000)
    with raw_server(lambda _: said("", completion_tokens=2)) as server:
        assert (run(server).status, len(server.requests)) == ("graded", 1)


@pytest.mark.parametrize(
    "reply",
    [
        said("", finish="content_filter"),
        (200, {"error": {"code": "bio_policy", "message": "Blocked."}}),
        (403, {"error": {"message": "Not this one."}}),
        (500, {"error": {"message": "error parsing tool call: raw='{'"}}),
        (400, {"error": {"code": "context_length_exceeded"}}),
    ],
)
def test_what_concerns_one_request_fails_that_trial_and_is_not_drawn_again(reply, arm):
    with raw_server(lambda request: reply if "tides" in request.text else said("7")) as server:
        outcome = run(server, arm)
    assert (outcome.status, outcome.fault) == ("limit", None)
    assert sum("tides" in request.text for request in server.requests) == 1


@pytest.mark.parametrize("status", [400, 403, 422])
def test_a_request_that_is_rejected_whatever_the_task_stops_the_sweep(status, project):
    with ScriptedServer(lambda _: Fail(status, "m does not support tools")) as server:
        ran = sweep(project, server)
    assert (ran.code, len(server.requests)) == (3, 2)
    assert "m does not support tools" in ran.err
    assert "stack.tools=false" in ran.err
    assert project.trials()["status"].to_list() == ["error"]


def test_a_prompt_that_ollama_cut_in_silence_is_an_overflow():
    def ollama(request):
        status, body = said("7", prompt_tokens=min(4096, len(request.text) // 3))
        return status, body | {"system_fingerprint": "fp_ollama"}

    with raw_server(ollama) as server:
        assert run(server, prompt="word " * 2000).status == "graded"
        outcome = run(server, prompt="word " * 5000)
    assert outcome.status == "limit"
    assert "OLLAMA_CONTEXT_LENGTH" in outcome.detail


def test_headers_and_a_query_reach_the_server_and_no_secret_reaches_the_study(project, monkeypatch):
    monkeypatch.setenv("AZURE_KEY", KEY)
    project.write_tasks(1)
    headers = "stack.headers={api-key:$AZURE_KEY,x-team-token:literal-secret,x-title:harbour-team}"
    with raw_server(lambda _: said("harbour-team")) as server:
        endpoint = f"stack.endpoint={server.url}/openai/deployments/d?api-version=2025-04-01"
        ran = sweep(project, server, endpoint, headers)
    assert ran.code == 0, ran.err
    request = server.requests[0]
    assert request.path == "/openai/deployments/d/chat/completions?api-version=2025-04-01"
    assert (request.headers["api-key"], request.headers["x-team-token"]) == (KEY, "literal-secret")
    assert set(project.trials()["reply"]) == {"harbour-team"}
    stored = [path.read_text(errors="replace") for path in project.folder.glob("out/*.*")]
    assert not re.search(f"{KEY}|literal-secret", "".join([*stored, ran.out, ran.err]))


def test_arms_on_different_models_are_named_and_each_is_priced(project):
    project.write_tasks(1)

    def gateway(request):
        model = "claude-opus-4-6" if "numbers" in request.text else "claude-sonnet-4-6"
        return said("0", model, prompt_tokens=100_000, completion_tokens=0)

    with raw_server(gateway) as server:
        report = sweep(project, server).json
    assert report["totals"]["cost_usd"] == pytest.approx(0.8)
    (warning,) = [text for text in report["warnings"] if "different models" in text]
    assert "lib used claude-opus-4-6" in warning


def test_the_judge_is_one_plain_request_to_the_same_server(project):
    (project.folder / "log.txt").write_text("heliotrope")
    task = {"id": "t", "prompt": "Greet.", "files": ["log.txt"], "expectations": ["It greets."]}
    (project.folder / "tasks.yaml").write_text(json.dumps([task]))

    def model(request):
        if not (mark := re.search(r'"id": "(\w{16})"', request.body["messages"][-1]["content"])):
            return said("Hello")
        return said(json.dumps({"id": mark[1], "verdicts": [{"n": 1, "met": True}]}))

    with raw_server(model) as server:
        ran = sweep(project, server, "grader.judge.repeat=0")
    assert (ran.code, ran.comparison["retained"]) == (0, 1)
    (asked,) = [request for request in server.requests if "verdicts" in request.text]
    assert ("tools" in asked.body, len(asked.body["messages"])) == (False, 1)
    assert asked.text.count("heliotrope") == 1


@pytest.mark.parametrize("name", sorted(path.name for path in RECORDINGS.glob("*.call.sse")))
def test_a_real_servers_recorded_replies(name):
    """Each pair was recorded from a real server, which read a file and then answered."""
    files = [RECORDINGS / name, RECORDINGS / name.replace("call", "answer")]
    replies = iter((200, path.read_bytes()) for path in files)
    with raw_server(lambda _: next(replies)) as server:
        outcome = run(server, files=[File("a.txt", b"Kestrel")], api=name.split(".")[1])
    (call,) = outcome.trace.tool_calls
    assert (call.name, call.result, outcome.status) == ("read_file", "Kestrel", "graded")
    assert "Kestrel" in outcome.reply
    assert outcome.trace.usage.tokens > 200
    assert outcome.trace.usage.cost_usd is None


def test_a_judge_gets_tools_only_for_what_its_prompt_cannot_hold():
    with raw_server(lambda _: said("7")) as server:
        for data in (b"seven", b"PK\0\1"):
            run(server, files=[File("a", data)], prompt="a holds seven", tools="for-files")
    assert ["tools" in request.body for request in server.requests] == [False, True]
