import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from skilltax.core import InputError
from skilltax.harnesses import programs
from skilltax.harnesses.npm import Release, this_platform
from skilltax.harnesses.programs import AgentProgram, install, locate, ripgrep
from skilltax.harnesses.releases import CLAUDE_CODE, CODEX, OPENCODE
from skilltax.sandbox.bubblewrap import Bubblewrap
from skilltax.sandbox.none import NoSandbox

from helpers import missing, need

TOOL = AgentProgram(
    "tool", release=Release("1.0.0", "tool-{platform}", "vendor/*/tool", folder="vendor")
)


@pytest.fixture(params=[NoSandbox, Bubblewrap])
def box(request):
    if request.param is Bubblewrap:
        need("bwrap")
    with request.param().open(()) as box:
        yield box


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With an empty cache, and its `bin` first on PATH."""
    monkeypatch.setenv("SKILLTAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    (tmp_path / "bin").mkdir()
    return tmp_path


def write(path, text, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def native(path, like="bash"):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(need(like), path)


def output(box, cli, *arguments):
    ended = box.run([locate(cli).mount(box), *arguments], stdin="", env={}, timeout_sec=120)
    assert ended.code == 0, ended.stderr
    return ended.stdout.decode().strip()


@pytest.mark.parametrize(
    ("name", "text", "mode"),
    [
        ("agent", '#!/bin/sh\necho "$1"', 0o755),
        ("my agent.sh", 'echo "$1"', 0o644),
        ("agent.py", "import openpyxl, sys; print(sys.argv[1])", 0o644),
        ("agent.py", "#!/usr/bin/env python3\nimport sys; print(sys.argv[1])", 0o755),
        ("agent.py", "#!/usr/bin/env python3\r\nimport sys; print(sys.argv[1])\r\n", 0o644),
    ],
)
def test_a_script_needs_only_its_path(box, tmp_path, name, text, mode):
    cli = AgentProgram(str(write(tmp_path / name, text, mode)))
    assert output(box, cli, "it's $one") == "it's $one"


def test_a_node_launcher_finds_its_packages_and_follows_their_version(box, folder):
    need("node")
    modules = folder / "lib/node_modules"
    write(modules / "words/index.js", "module.exports = 'hi'")
    write(modules / "my/cli.js", "#!/usr/bin/env node\nconsole.log(require('words'))")
    write(modules / "my/package.json", '{"version": "1.0.0"}')
    (folder / "bin/myagent").symlink_to(modules / "my/cli.js")
    assert output(box, AgentProgram("myagent")) == "hi"
    before = locate(AgentProgram("myagent")).version
    write(modules / "my/package.json", '{"version": "1.1.0"}')
    programs._examine.cache_clear()
    assert locate(AgentProgram("myagent")).version != before


def test_a_scripts_version_is_its_content(tmp_path):
    def version(place, script, module):
        files = (str(write(tmp_path / place / "module.py", module)),)
        return locate(
            AgentProgram(str(write(tmp_path / place / "a.py", script)), files=files)
        ).version

    first = version("a", "1", "2")
    assert version("moved", "1", "2") == first
    assert len({first, version("a", "11", "2"), version("b", "1", "3")}) == 3


def test_a_native_program_is_asked_its_version_once(folder, monkeypatch):
    path = native(folder / "bin/myagent")
    said = subprocess.run([path, "-c", "echo $BASH_VERSION"], capture_output=True, text=True).stdout
    version = locate(AgentProgram("myagent")).version
    assert version == said.partition("(")[0]
    programs._examine.cache_clear()
    with monkeypatch.context() as patch:
        patch.delattr(programs.process, "run")
        assert locate(AgentProgram("myagent")).version == version
    native(path, like="false")
    assert len(locate(AgentProgram("myagent")).version) == 12  # it gives none, so it is hashed


def test_the_override_beats_the_cache_which_beats_the_path(folder):
    inside = f"node_modules/tool-{this_platform()}/vendor/x/tool"
    (folder / "bin/tool").symlink_to(write(folder / "node_modules/tool/cli.js", "#!/bin/false"))
    behind_launcher = native(folder / inside)
    assert locate(TOOL).path == behind_launcher
    pinned = native(TOOL.release.cached / inside)
    assert (locate(TOOL).path, locate(TOOL).needs) == (pinned, (pinned.parent.parent,))
    assert locate(TOOL, "tool").path == behind_launcher


def test_what_is_missing_or_cannot_run_comes_with_its_fix(folder, monkeypatch):
    monkeypatch.chdir(folder)
    write(folder / "tool", "#!/bin/sh")  # the current folder is not on PATH
    native(folder / "locked").chmod(0o644)
    (folder / "foreign").write_bytes(b"\x7fELF\0")
    (folder / "foreign").chmod(0o755)
    write(folder / "plain", "echo")
    for override, fix in [
        (None, "skilltax doctor --install tool"),
        ("./absent", "stack.program: './absent'"),
        ("./bin", "not a file"),
        ("./locked", "chmod"),
        ("./foreign", "runs on this machine"),
        ("./plain", "stack.program: .* no #! line"),
    ]:
        with pytest.raises(InputError, match=fix):
            locate(TOOL, override)
    with pytest.raises(InputError, match="no pinned release"):
        install(AgentProgram("tool"))


def test_the_systems_ripgrep_comes_without_its_neighbours(box, folder):
    write(folder / "bin/rg", '#!/bin/sh\necho "found $1"')
    write(folder / "bin/python", "")
    path = ripgrep(box)
    ended = box.run(["sh", "-c", f"ls {path}; {path}/rg it"], stdin="", env={}, timeout_sec=30)
    assert ended.stdout == b"rg\nfound it\n"


@pytest.mark.slow
def test_install_runs_no_script_and_leaves_nothing_when_it_fails(folder, monkeypatch):
    need("npm")
    monkeypatch.setenv("npm_config_offline", "true")
    monkeypatch.setenv("npm_config_cache", str(folder / "npm"))
    cli = replace(TOOL, release=replace(TOOL.release, spec=f"file:{folder}/tool.tar.gz"))
    with pytest.raises(InputError, match="npm cannot install"):
        install(cli)
    assert not cli.release.cached.exists()

    native(folder / "package/vendor/x/tool")
    about = {"name": "tool", "version": "1.0.0", "scripts": {"install": f"touch {folder}/ran"}}
    write(folder / "package/package.json", json.dumps(about))
    shutil.make_archive(folder / "tool", "gztar", folder, "package")
    path = install(cli).path
    assert path.is_relative_to(folder / "cache")
    assert not (folder / "ran").exists()
    path.unlink()
    assert install(cli).path == path


@pytest.mark.slow
@pytest.mark.parametrize("cli", [CLAUDE_CODE, CODEX, OPENCODE], ids=lambda cli: cli.name)
def test_each_pinned_release_runs_in_the_sandbox(cli):
    need("bwrap")
    if not cli.release.cached.exists():
        missing(f"{cli.name} (skilltax doctor --install)")
    assert locate(cli).version == cli.release.version
    with Bubblewrap().open(()) as box:
        assert cli.release.version in output(box, cli, "--version")
