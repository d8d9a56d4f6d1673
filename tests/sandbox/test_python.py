import os
import subprocess
import sys
import sysconfig
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from skilltax.core import InputError
from skilltax.sandbox import bubblewrap, python
from skilltax.sandbox.bubblewrap import Bubblewrap
from skilltax.sandbox.build_cache import build_once
from skilltax.sandbox.none import NoSandbox

from helpers import ROOT, need


@pytest.fixture(params=[NoSandbox, Bubblewrap])
def kind(request):
    if request.param is Bubblewrap:
        need("bwrap")
    return request.param


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty cache, and installers that know one package, `greet`, and no network."""
    with zipfile.ZipFile(tmp_path / "greet-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greet.py", "def main():\n    print('hello')\n")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"greet-1.0.dist-info/{name}", text)
    monkeypatch.setenv("SKILLTAX_CACHE", str(tmp_path / "a cache"))
    for name in ("PIP_NO_INDEX", "UV_OFFLINE", "UV_NO_CACHE"):
        monkeypatch.setenv(name, "1")
    for name in ("PIP_FIND_LINKS", "UV_FIND_LINKS"):
        monkeypatch.setenv(name, str(tmp_path))


def run(box, *argv):
    return box.run(argv, stdin="", env={}, timeout_sec=60)


def test_the_agent_has_openpyxl_and_none_of_our_packages(kind):
    with kind().open(()) as box:
        for name in ("python", "python3", box.python):
            assert run(box, name, "-c", "import openpyxl, sqlite3, ssl").code == 0
        assert run(box, "python", "-c", "import openpyxl as x; x.Workbook().save('a')").code == 0
        assert box.read("a").startswith(b"PK")
        for module in ("skilltax", "pytest", "pip"):
            assert b"ModuleNotFound" in run(box, "python", "-c", f"import {module}").stderr
        assert run(box, "printenv", "PATH").stdout.decode().strip() == box.path


def test_under_bubblewrap_it_is_read_only_and_survives_a_login_shell():
    need("bwrap")
    with Bubblewrap().open(()) as box:
        assert run(box, "bash", "-lc", "command -v python").stdout.decode().strip() == box.python
        venv = Path(box.python).parent.parent
        for folder in (venv / "bin", venv / python.SITE, *python.installed()):
            assert b"Read-only" in run(box, "touch", f"{folder}/x").stderr


def test_exposes_agrees_with_what_the_agent_can_read(tmp_path):
    need("bwrap")
    (tmp_path / "data").mkdir()
    for name in ("data/in", "data-out"):
        (tmp_path / name).write_text("42")
    (tmp_path / "link").symlink_to("data")
    (tmp_path / "data/escape").symlink_to("../data-out")
    files = [tmp_path / name for name in ("data/in", "link/in", "data-out", "data/escape")]
    files += [Path("/usr/bin/env"), Path(os.__file__), Path(pytest.__file__), ROOT / "README.md"]
    files += [file for folder in python.installed() for file in sorted(folder.glob("*.*"))[:2]]
    sandbox = Bubblewrap(read_only=(str(tmp_path / "link"),))
    with sandbox.open(()) as box:
        seen = [run(box, "test", "-r", str(file.resolve())).code == 0 for file in files]
    assert [sandbox.exposes(file) for file in files] == seen
    assert seen[:6] == [True, True, False, False, True, True]
    assert NoSandbox().exposes(tmp_path / "data-out")


def test_an_agent_that_runs_on_the_same_interpreter_keeps_its_packages():
    need("bwrap")
    site = Path(sysconfig.get_path("purelib", vars={"base": sys.base_prefix}))
    if not site.is_dir():
        pytest.skip("the base interpreter has no packages")
    with Bubblewrap().open(()) as box:
        listed = run(box, "ls", "-A", box.mount(site)).stdout.decode().splitlines()
    assert sorted(listed) == sorted(path.name for path in site.iterdir())


def test_an_interpreter_installed_where_the_box_has_its_home(monkeypatch):
    need("bwrap")
    if sys.base_prefix.startswith("/usr"):
        pytest.skip("the interpreter is the system's")
    monkeypatch.setattr(bubblewrap, "_HOME", str(Path(sys.base_prefix).resolve()))
    with Bubblewrap().open(()) as box:
        ended = run(box, "python", "-c", "import openpyxl, os; print(os.__file__)")
    assert ended.stdout.startswith(b"/host/")


def test_packages_are_keyed_in_one_spelling(kind):
    assert kind().keyed == ()
    assert kind(packages=("b", " a==1", "b")).keyed == ("a==1", "b")
    for bad in ("", "--pre", "./folder"):
        with pytest.raises(InputError, match="not a requirement"):
            kind(packages=(bad,))


@pytest.mark.slow
def test_packages_and_their_commands_are_installed_once(kind, index, tmp_path):
    kind(packages=("greet",)).check()
    (tmp_path / "greet-1.0-py3-none-any.whl").unlink()
    with kind(packages=("greet",)).open(()) as box:
        assert run(box, "sh", "-c", "greet; python -c 'import greet, openpyxl'").stderr == b""
        assert run(box, "greet").stdout == b"hello\n"
    with pytest.raises(InputError, match=r"sandbox\.packages: cannot install greet==2"):
        kind(packages=("greet==2",)).check()


def test_a_folder_is_built_once_and_never_seen_half_done(tmp_path):
    def fail(draft):
        (draft / "half").touch()
        raise subprocess.SubprocessError

    with pytest.raises(subprocess.SubprocessError):
        build_once(tmp_path / "built", fail)
    drafts = []
    with ThreadPoolExecutor(8) as pool:
        (built,) = set(pool.map(lambda _: build_once(tmp_path / "built", drafts.append), range(8)))
    assert (len(drafts), list(built.iterdir())) == (1, [])


def test_an_unusable_cache_is_named(kind, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SKILLTAX_CACHE", str(tmp_path / "file"))
    with pytest.raises(InputError, match="SKILLTAX_CACHE"):
        kind().check()
