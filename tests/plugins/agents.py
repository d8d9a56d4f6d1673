"""The three real CLIs, and sweeps of them against a scripted server."""

import importlib.util
import json
import re
import sys
from functools import cache

import yaml

from skilltax.core import InputError
from skilltax.harnesses.programs import locate

from helpers import ROOT, missing

STACKS = CLAUDE_CODE, CODEX, OPENCODE = "claude-code", "codex", "opencode"
KEY = "sk-test-0123456789abcdef"


@cache
def _plugin(stack):
    folder = ROOT / "plugins" / stack.replace("-", "_")
    config = yaml.safe_load((folder / f"{stack}.yaml").read_text())
    spec = importlib.util.spec_from_file_location(f"harness_{folder.name}", folder / "harness.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, config["_target_"].partition(".")[2]), config


def harness(stack, **settings):
    """The plugin's class, with the model and the endpoint of its config."""
    kind, config = _plugin(stack)
    return kind(**{"model": config["model"], "endpoint": config["endpoint"], **settings})


def installed(stack):
    try:
        locate(harness(stack).cli)
    except InputError:
        missing(stack)
    return stack


def overrides(stack, server, *more):
    ours = f"stack={installed(stack)}", f"stack.endpoint='{server.url}'", "stack.key_env=TEST_KEY"
    inputs = "benchmark.path=tasks.yaml", "library=./lib", "study=./out", "executor=local"
    named = {override.partition("=")[0] for override in more}
    return [*ours, *(o for o in inputs if o.partition("=")[0] not in named), *more, "--json"]


def write_tasks(folder, *prompts, answer="7"):
    tasks = [{"id": f"t{n}", "prompt": text, "answer": answer} for n, text in enumerate(prompts)]
    (folder / "tasks.yaml").write_text(json.dumps({"tasks": tasks}, ensure_ascii=False))


def named(pattern, message):
    """The skills that one clause of a refusal or a finding names."""
    found = re.search(rf"{pattern} ([^;.]*)", message)
    return set(re.sub(r" \(.*?\)", "", found[1]).split(", ")) if found else set()
