"""A user's own agent, in the default sandbox, with a model behind the proxy."""

import pytest
from servers import raw_server, said

from skilltax.core import InputError
from skilltax.harnesses.command import CommandHarness
from skilltax.harnesses.npm import Release
from skilltax.harnesses.programs import AgentProgram, locate
from skilltax.testing import check_stack

from helpers import missing, need

KEY = "sk-test-0123456789abcdef"
AGENT = """#!/bin/sh
ask() {
  curl -s -H "Authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/chat/completions" \\
    -d '{"model": "'$1'", "messages": [{"role": "user", "content": "'"$2"'"}]}'
}
ask "$SKILLTAX_MODEL" "$(cat)" > reply.json
[ -d "$SKILLTAX_SKILLS/numbers" ] && ask dear aside > /dev/null
env > env.txt
sed 's/.*"content": "\\([^"]*\\)".*/\\1/' reply.json
"""


@pytest.fixture
def sweep(project, monkeypatch):
    need("bwrap")
    need("curl")
    monkeypatch.setenv("TEST_KEY", KEY)
    (project.folder / "agent").write_text(AGENT)
    project.write_tasks(1)

    def sweep(server, *more):
        model = f"stack.endpoint={server.url}", "stack.key_env=TEST_KEY", "stack.model=cheap"
        return project.sweep("sandbox=bubblewrap", *model, *more)

    return sweep


def test_a_shell_agent_reaches_its_model_and_never_holds_the_key(sweep, project):
    prices = "stack.prices={cheap:{input:1,output:0},dear:{input:100,output:0}}"
    with raw_server(lambda r: said("0", r.body["model"], prompt_tokens=10**6)) as server:
        report = sweep(server, prices).json
        assert sweep(server, prices).json["totals"] == report["totals"]
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert (len(server.requests), report["totals"]["cost_usd"]) == (3, 102)
    assert report["comparisons"][0]["retained"] == 1
    assert report["comparisons"][0]["pins"]["served"] == ["cheap", "dear"]
    seen = [path.read_text() for path in project.folder.glob("out/trials/*/*/outputs/env.txt")]
    assert [KEY in text for text in seen] == [False, False]


def test_an_agent_that_prints_a_rejection_and_exits_0_is_not_graded(sweep, project):
    with raw_server(lambda _: (400, {"error": {"message": "Unknown field."}})) as server:
        ran = sweep(server)
    assert (ran.code, set(project.trials()["status"])) == (3, {"error"})
    assert "Unknown field." in ran.err


def test_the_real_key_cannot_be_passed_in():
    with pytest.raises(InputError, match="real key"):
        CommandHarness("cat", endpoint="http://127.0.0.1:1", key_env="K", env=("K",))


@pytest.mark.slow
def test_copilot_is_yaml_alone_and_passes_the_conformance_suite(project):
    need("bwrap")
    config = project.run("stack=copilot", "--cfg", "job", "--json").json["configs"][0]["stack"]
    try:
        locate(AgentProgram("copilot", release=Release(**config["release"])))
    except InputError:
        missing("copilot")
    checks = check_stack("stack=copilot", "stack.model=m")
    assert (len(checks), [str(check) for check in checks if not check.passed]) == (10, [])
