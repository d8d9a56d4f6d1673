import json
import os
import shutil

import pytest

from skilltax.api.doctor import doctor
from skilltax.core import InputError
from skilltax.harnesses.npm import this_platform
from skilltax.harnesses.releases import CLAUDE_CODE

from helpers import need

KEY = "sk-never-to-be-printed"


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """One with bubblewrap, but no agent, no npm and no key."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").symlink_to(need("bwrap"))
    shutil.copy(need("bash"), tmp_path / "native")
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.endswith(("_KEY", "_TOKEN", "_HOME"))]:
        monkeypatch.delenv(name)
    for name, value in {"PATH": "bin", "HOME": "home", "SKILLTAX_CACHE": "cache"}.items():
        monkeypatch.setenv(name, str(tmp_path / value))


@pytest.fixture
def examine(capsys):
    def examine(*names, install=False):
        code = doctor(names, install=install, as_json=True)
        printed = json.loads(capsys.readouterr().out)
        assert printed["ok"] == (code == 0)
        rows = printed["checks"]
        return code, {(r["stack"], r["check"]): f"{r['status']}: {r['detail']}" for r in rows}

    return examine


def test_a_missing_agent_fails_only_when_it_is_named(examine):
    code, found = examine()
    assert (code, found[None, "sandbox"]) == (0, "ok: bubblewrap")
    assert "with openpyxl" in found[None, "agent's Python"]
    assert {stack for stack, _ in found} == {None, "claude-code", "codex", "opencode", "copilot"}
    assert "skilltax doctor --install codex" in found["codex", "program"]
    code, found = examine("codex")
    assert (code, {stack for stack, _ in found}) == (2, {None, "codex"})
    assert examine("command")[0] == 0
    with pytest.raises(InputError, match="Did you mean 'claude-code'"):
        examine("claude")


def test_another_version_warns_and_the_key_is_not_shown(examine, tmp_path, monkeypatch, capsys):
    (tmp_path / "native").rename(tmp_path / "bin/claude")
    code, found = examine("claude-code")
    assert code == 2
    assert "ANTHROPIC_API_KEY" in found["claude-code", "key"]
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    code, found = examine("claude-code")
    assert code == 0
    assert found["claude-code", "version"].startswith("warning")
    assert doctor(["claude-code"], install=False, as_json=False) == 0
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == len(found)
    assert KEY not in f"{printed}{found}"


def test_install_needs_npm_but_no_key(examine, tmp_path):
    code, found = examine(install=True)
    assert code == 2
    assert "needs npm" in found["claude-code", "install"]

    package = CLAUDE_CODE.release.package.format(platform=this_platform())
    (CLAUDE_CODE.release.cached / "node_modules" / package).mkdir(parents=True)
    (tmp_path / "native").rename(CLAUDE_CODE.release.cached / "node_modules" / package / "claude")
    code, found = examine("claude-code", install=True)
    assert code == 0
    assert found["claude-code", "key"].startswith("warning")


def test_a_broken_sandbox_fails_and_the_rest_is_still_checked(examine, tmp_path):
    (tmp_path / "bin/bwrap").unlink()
    code, found = examine()
    assert code == 2
    assert "apt install bubblewrap" in found[None, "sandbox"]
    assert found[None, "agent's Python"].startswith("ok")


def test_a_broken_stack_is_one_line(examine, tmp_path):
    (tmp_path / "conf/stack").mkdir(parents=True)
    (tmp_path / "conf/stack/mine.yaml").write_text("_target_: absent.Harness\n")
    code, found = examine()
    assert code == 0
    assert "Cannot load stack._target_=absent.Harness" in found["mine", "config"]
    assert examine("mine")[0] == 2
