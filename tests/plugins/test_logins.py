"""Which credential goes where. Only the scripted server is ever called."""

import base64
import json
import time

import pytest
from plugins.agents import CLAUDE_CODE, CODEX, KEY, STACKS, harness, installed

from skilltax.core import Arm, InputError, Job
from skilltax.sandbox.bubblewrap import Bubblewrap
from skilltax.testing import Say, ScriptedServer, Shell
from skilltax.testing.actions import turn

from helpers import need

ELSEWHERE = "https://models.example/v1"


@pytest.fixture(autouse=True)
def logged_out(monkeypatch, tmp_path):
    for name in ("CLAUDE_CODE_OAUTH_TOKEN", *(harness(s).provider_key_env for s in STACKS)):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))


def chatgpt_login(folder, seconds=3600):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() + seconds}).encode())
    token = f"head.{claims.decode().rstrip('=')}.signature"
    tokens = {"access_token": token, "refresh_token": "refresh", "account_id": "account-1"}
    (folder / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": None, "tokens": tokens}))
    return token


@pytest.mark.parametrize("stack", STACKS)
def test_a_providers_key_goes_elsewhere_only_when_named(stack, monkeypatch):
    def sent(**settings):
        return KEY in "".join(harness(stack, **settings).login().headers.values())

    variable = harness(stack).provider_key_env
    with pytest.raises(InputError, match=f"{variable} is not set"):
        sent()
    monkeypatch.setenv(variable, f"{KEY}\n")
    assert sent()
    assert sent(endpoint="http://127.0.0.1:1")
    assert not sent(endpoint=ELSEWHERE)
    assert not sent(endpoint=harness(stack).endpoint.replace("https:", "http:"))
    assert sent(endpoint=ELSEWHERE, key_env=variable)
    monkeypatch.setenv(variable, f"{KEY}\nmore")
    with pytest.raises(InputError, match="characters") as refusal:
        sent()
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize("stack", [CLAUDE_CODE, CODEX])
@pytest.mark.parametrize("endpoint", [ELSEWHERE, "http://127.0.0.1:1"])
def test_a_subscription_goes_only_to_its_provider(stack, endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", chatgpt_login(tmp_path))
    assert harness(stack).login().headers["authorization"].endswith(".signature")
    assert not harness(stack, endpoint=endpoint).login().headers
    with pytest.raises(InputError, match="UNSET_KEY is not set"):
        harness(stack, key_env="UNSET_KEY").login()


def test_codex_logins(tmp_path):
    chatgpt_login(tmp_path)
    login = harness(CODEX).login()
    assert login.url == "https://chatgpt.com/backend-api/codex"
    assert login.headers["chatgpt-account-id"] == "account-1"

    chatgpt_login(tmp_path, seconds=-1)
    with pytest.raises(InputError, match=r"expired\. Log in again"):
        harness(CODEX).login()

    (tmp_path / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": KEY}))
    login = harness(CODEX).login()
    assert (login.url, login.headers["authorization"]) == (harness(CODEX).endpoint, f"Bearer {KEY}")


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"tokens": {"access_token": "secret"}}'])
def test_a_damaged_login_says_to_log_in_again(text, tmp_path):
    (tmp_path / "auth.json").write_text(text)
    with pytest.raises(InputError, match=r"no usable login\. Log in again"):
        harness(CODEX).login()


@pytest.mark.slow
@pytest.mark.parametrize("stack", [CLAUDE_CODE, CODEX])
def test_the_agent_never_holds_the_subscription(stack, monkeypatch, tmp_path):
    need("bwrap")
    token = chatgpt_login(tmp_path)
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", token)
    saved = (tmp_path / "auth.json").read_bytes()
    look = Shell("env; cat /proc/*/environ ~/.codex/auth.json ~/.claude/.cred* | tr -d '\\0'")
    with ScriptedServer(lambda r: Say("7") if turn(r) else look, key=token) as server:
        agent = harness(installed(stack), endpoint=server.url)
        for name in ("provider_url", "chatgpt_url"):
            monkeypatch.setattr(type(agent), name, f"{server.url}/v1", raising=False)
        agent.prepare([Arm("none")], Bubblewrap())
        outcome = agent.run(Job("t", "Look.", (), Arm("none"), 0), Bubblewrap())
    assert (outcome.status, outcome.reply) == ("graded", "7")
    assert "HOME=" in server.requests[-1].text
    assert token not in server.requests[-1].text + outcome.transcript.decode()
    assert (tmp_path / "auth.json").read_bytes() == saved
