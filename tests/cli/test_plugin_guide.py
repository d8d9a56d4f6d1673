"""The plugin in docs/plugins.md, taken from the page itself."""

import json
import os
import re
import subprocess
import sys

import pytest

from skilltax.testing import Say, ScriptedServer

from helpers import ROOT, need
from projects import SKILLTAX

AGENT = """#!/usr/bin/env python3
import glob, json, os, sys, urllib.request
if "--version" in sys.argv:
    sys.exit(print("1.0"))
flags = dict(zip(sys.argv[1::2], sys.argv[2::2]))
skills = "".join(open(path).read() for path in glob.glob(flags["--skills"] + "/*/SKILL.md"))
messages = [{"role": "system", "content": skills}, {"role": "user", "content": sys.stdin.read()}]
request = urllib.request.Request(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    json.dumps({"model": flags["--model"], "messages": messages}).encode(),
    {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"},
)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""


def model(request):
    n = int(request.steps[-1].message.split()[-1])
    right = f"fix {n}" in request.text or (n % 2 == 0 and f"break {n}" not in request.text)
    return Say(str(n) if right else "wrong")


@pytest.mark.slow
@pytest.mark.parametrize(
    "route", ["dropped in", pytest.param("installed", marks=pytest.mark.whole)]
)
def test_the_guides_plugin_runs_on_ray(project, route):
    need("bwrap")
    page = (ROOT / "docs/plugins.md").read_text()
    files = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL))
    assert sum(text.count("\n") for text in files.values()) < 50
    for name, text in files.items():
        if route == "installed":
            name = "package/" + name.replace("plugins/myagent", "skilltax_myagent")
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(text)
    if route == "installed":
        install = ["pip", "install", "--quiet", "--python", sys.executable, "--target", "site"]
        subprocess.run([sys.executable, "-m", "uv", *install, "./package"], check=True)
    (project.folder / "bin").mkdir()
    (project.folder / "bin/myagent").write_text(
        AGENT.replace("/usr/bin/env python3", sys.executable)
    )
    (project.folder / "bin/myagent").chmod(0o755)
    env = {
        "PATH": f"{project.folder}/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(project.folder / "site"),
        "MY_API_KEY": "the-real-key",
    }
    with ScriptedServer(model, key="the-real-key") as server:
        sweep = "stack=myagent", f"stack.endpoint={server.url}", "benchmark.path=tasks.yaml"
        command = [*SKILLTAX, *sweep, "library=./lib", "--json"]
        ran = subprocess.run(command, env=os.environ | env, stdout=subprocess.PIPE, check=True)
    (c,) = json.loads(ran.stdout)["comparisons"]
    assert (c["tasks"], c["gains"], c["regressions"], c["pins"]["sandbox"]) == (
        10,
        3,
        1,
        "bubblewrap",
    )
