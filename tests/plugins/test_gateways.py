"""A gateway's key goes to the gateway, and a provider's to the provider. Nothing is called."""

import json

import pytest
from plugins.agents import CLAUDE_CODE, CODEX, KEY, harness

from skilltax.config.compose import Composer
from skilltax.config.parts import with_judge
from skilltax.core import InputError
from skilltax.harnesses.api import ApiHarness

GATEWAY = "https://gateway.example/llm"
BEARER = {"authorization": f"Bearer {KEY}"}


def test_the_base_url_variables_are_followed(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", GATEWAY)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-providers-own-key")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: tides\nX-Org: harbour")
    for agent in (harness(CLAUDE_CODE), ApiHarness(model="m", api="messages")):
        login = agent.login()
        assert login.url == f"{GATEWAY}/v1"
        assert login.headers == BEARER | {"x-team": "tides", "x-org": "harbour"}
    monkeypatch.delenv("ANTHROPIC_CUSTOM_HEADERS")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{GATEWAY}/openai/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "openai-gateway-key")
    for agent in (harness(CODEX), ApiHarness(model="m")):
        login = agent.login()
        assert login.url == f"{GATEWAY}/openai/v1"
        assert login.headers == {"authorization": "Bearer openai-gateway-key"}


def test_a_gateways_key_never_goes_to_the_default_host_or_another(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    with pytest.raises(InputError, match="gateway's token"):
        harness(CLAUDE_CODE).login()
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", GATEWAY)
    with pytest.raises(InputError, match="ANTHROPIC_BASE_URL names a gateway"):
        harness(CLAUDE_CODE, endpoint="https://api.anthropic.com").login()
    for other in ("https://other.example", "http://127.0.0.1:1"):
        assert harness(CLAUDE_CODE, endpoint=other).login().headers == {}


@pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX", "FOUNDRY"])
def test_a_switch_to_a_cloud_is_refused_until_the_host_is_named(cloud, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv(f"CLAUDE_CODE_USE_{cloud}", "0")
    assert harness(CLAUDE_CODE).login().headers == {"x-api-key": KEY}
    monkeypatch.setenv(f"CLAUDE_CODE_USE_{cloud}", "1")
    with pytest.raises(InputError, match=f"CLAUDE_CODE_USE_{cloud} is set"):
        harness(CLAUDE_CODE).login()
    named = harness(CLAUDE_CODE, endpoint=GATEWAY, key_env="ANTHROPIC_API_KEY").login()
    assert named.headers == BEARER | {"x-api-key": KEY}


def test_a_redirection_in_the_programs_own_settings_is_refused(monkeypatch, tmp_path):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    (tmp_path / "settings.json").write_text(json.dumps({"env": {"ANTHROPIC_BASE_URL": GATEWAY}}))
    provider = f'model_provider = "a"\n[model_providers.a]\nbase_url = "{GATEWAY}"'
    (tmp_path / "config.toml").write_text(provider)
    for stack in (CLAUDE_CODE, CODEX):
        with pytest.raises(InputError, match=str(tmp_path)):
            harness(stack).login()


def test_a_local_server_is_not_sent_the_providers_key_by_the_built_in_agent(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert ApiHarness(model="m", endpoint="http://127.0.0.1:11434").login().headers == {}
    assert ApiHarness(model="m", endpoint="https://api.openai.com/v1").login().headers == BEARER


@pytest.mark.parametrize("query", ["key=abc", "api-key=abc", "sig=abc"])
def test_an_endpoint_may_hold_no_key(query):
    with pytest.raises(InputError, match="may hold no key"):
        ApiHarness(model="m", endpoint=f"{GATEWAY}?{query}")


def judge(*overrides):
    return with_judge(Composer().compose(overrides)[0].values)["judge"]


def test_a_judge_follows_the_stacks_server_unless_it_has_its_own(project):
    stack = "stack=api", f"stack.endpoint={GATEWAY}", "stack.model=m", "stack.key_env=K"

    def where(*more):
        found = judge(*stack, *more)
        return found["endpoint"], found["model"], found["key_env"]

    assert where() == where("judge=api") == where("judge=opencode") == (GATEWAY, "m", "K")
    assert where("judge=opencode", "judge.model=MiniMax-M2.7") == (GATEWAY, "MiniMax-M2.7", "K")
    assert where("judge.endpoint=https://b.example") == ("https://b.example", "m", None)
    assert where("judge=ollama", "judge.model=q") == ("http://127.0.0.1:11434/v1", "q", None)
    assert judge(*stack)["tools"] == "for-files"
    assert judge(*stack, "judge.tools=true")["tools"]


def test_a_judge_beside_a_stack_at_its_usual_provider(project, monkeypatch):
    assert judge("stack=claude-code", "judge=codex")["endpoint"] == "https://api.openai.com/v1"
    plain = judge("stack=claude-code", "judge=api")
    assert (plain["api"], plain["model"], plain["tools"]) == (
        "messages",
        "claude-sonnet-4-6",
        "for-files",
    )
    monkeypatch.setenv("ANTHROPIC_BASE_URL", GATEWAY)
    assert judge("stack=claude-code", "judge=opencode")["endpoint"] == GATEWAY


def test_the_papers_sweep_keeps_the_papers_model(project):
    def models(*overrides):
        return {config.values["stack"]["model"] for config in Composer().compose(overrides)}

    assert models("+sweep=paper") == {"claude-sonnet-4-6", "gpt-5.4-mini", "MiniMax-M2.7"}
    assert models("+sweep=paper", "stack=codex", "stack.model=x") == {"x"}
    assert models("stack=codex") == {"gpt-6-luna"}
