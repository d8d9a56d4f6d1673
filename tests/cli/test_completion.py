import dataclasses
import os
import pty
import select
import subprocess
import sys
import typing
from pathlib import Path

import pytest
import yaml

from skilltax.benchmarks.selection import Selection
from skilltax.cli.completion.keys import CHOICES, COMMON_KEYS
from skilltax.cli.main import execute
from skilltax.config import parts
from skilltax.config import sweep as config
from skilltax.config.validate import target_class
from skilltax.core.places import shipped
from skilltax.harnesses.agent_cli import CliHarness
from skilltax.study.store import MANIFEST

from helpers import need


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    files = {
        f"outputs/march/{MANIFEST}": "{}",
        "outputs/junk/notes.txt": "",
        "skills/a/SKILL.md": "",
        "my lib/SKILL.md": "",
        "scores.csv": "",
        "conf/sweep/mine.yaml": "defaults:\n  - override /stack: cheap\n",
        "conf/stack/cheap.yaml": "\ufeffdefaults: [codex]\r\nmodel: small\r\n",
        "conf/stack/broken.yaml": "a: [",
        "conf/stack/loop.yaml": "defaults: [loop]\nlap: &a {b: *a}",
        "more/stack/extra.yaml": "",
        "plugins/acme/acme.yaml": "_target_: harness.Acme\nturbo: false\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("conf", "confirm"),
        ("confirm march --dr", "--dry-run"),
        ("seed=1 --js", "--json"),
        ("--resol", "--resolve"),
        ("confirm ", "march"),
        ("report sc", "scores.csv"),
        ("import none=sk", "none=skills/"),
        ("import x --study=m", "--study=march"),
        ("lint skills/", "skills/a/"),
        ("grade an", "answers"),
        ("doctor cl", "claude-code"),
        ("bud", "budget.tokens= budget.trials= budget.usd="),
        ("plan seed=0 budget.u", "budget.usd="),
        ("+", "+sweep="),
        ("+sweep=mi", "+sweep=mine"),
        ("stack=cl", "stack=claude-code"),
        ("stack=codex,cod", ""),
        ("stack=codex,ac", "stack=codex,acme"),
        ("plan -cd more stack=ex", "stack=extra"),
        ("stack.comm", ""),
        ("stack=command stack.comm", "stack.command="),
        ("+sweep=mine stack.endp", "stack.endpoint="),
        ("+sweep=paper benchmark.rel", "benchmark.release="),
        ("stack=acme stack.turbo=", "stack.turbo=true stack.turbo=false"),
        ("judge=codex judge.profile=a", "judge.profile=as-shipped"),
        ("exposure=full,p", "exposure=full,placebo"),
        ("library=./skills/a,./s", "library=./skills/a,./skills/"),
        ("benchmark.path=sc", "benchmark.path=scores.csv"),
        ("reuse=m", "reuse=march"),
        ("gate march gate.m", "gate.margin="),
        ("gate march bud", ""),
        ("stack=broken stack.n", "stack.name="),
        ("stack=loop stack.n", "stack.name="),
        ("nonsense ", ""),
        ("library='un", ""),
    ],
)
def test_offers(line, expected, capsys):
    assert execute(["completion", "fish", f"--line=skilltax {line}"]) == 0
    assert capsys.readouterr() == ("".join(f"{word}\n" for word in expected.split()), "")


def _literals(kind):
    if typing.get_origin(kind) is typing.Literal:
        return typing.get_args(kind)
    return tuple(value for inner in typing.get_args(kind) for value in _literals(inner))


def test_the_tables_follow_the_schema():
    kinds = [("", config._Axes), ("stack.", CliHarness), ("benchmark.", Selection)]
    kinds += [("report.", config.ReportSettings), ("build.", config.BuildSettings)]
    for group in ("stack", "benchmark", "sandbox", "executor", "search_backend"):
        for path in (shipped("conf") / group).glob("*.yaml"):
            if "_target_" in (node := yaml.safe_load(path.read_text())):
                kinds.append((f"{group}.", target_class(group, node)))
    choices = {
        prefix + name: values
        for prefix, kind in kinds
        for name, hint in typing.get_type_hints(kind).items()
        if (values := _literals(hint))
    }
    assert choices == CHOICES
    common = {"stack": parts._StackKeys, "benchmark": Selection, "primary": config.Primary}
    fields = {key: tuple(f.name for f in dataclasses.fields(kind)) for key, kind in common.items()}
    assert fields == COMMON_KEYS


def test_nothing_heavy_is_imported():
    code = (
        "import sys; from skilltax.cli.main import execute;"
        "execute(['completion', 'zsh', '--line=skilltax stack=cl']);"
        "print({'hydra', 'polars', 'ray', 'numpy', 'pydantic'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["stack=claude-code", "set()"]


TYPED = {
    "stack=cl\tx": "<stack=claude-code><x>",
    "budget.u\t5": "<budget.usd=5>",
    "+\tmi\t": "<+sweep=mine>",
    "exposure=full,p\t": "<exposure=full,placebo>",
    "control=git:m\t": "<control=git:main>",
    "library=my\tx": "<library=my lib/x>",
    "library=my\\ l\t": "<library=my lib/>",
    "expl\t\t": "<explain><march>",
}


def test_tab_in_a_real_bash():
    """Each line is completed, then sent to printf in place of skilltax."""
    keys = 'eval "$(skilltax completion bash)"\n'
    keys += "".join(f"skilltax {line}\x01printf '<%s>' \n" for line in TYPED) + "exit\n"
    ours, theirs = pty.openpty()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "TERM": "dumb", "INPUTRC": os.devnull, "HISTFILE": os.devnull}
    bash = [need("bash"), "--norc", "-i"]
    streams = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen(bash, env=env, text=True, start_new_session=True, **streams) as shell:
        try:
            assert select.select([ours], [], [], 60)[0]
            os.write(ours, keys.encode())
            printed = shell.communicate(timeout=120)[0]
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)
    assert printed.split("<skilltax>")[1:] == list(TYPED.values())
