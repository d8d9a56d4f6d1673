import json
import subprocess
from types import SimpleNamespace

import pytest

from skilltax.benchmarks.evals import find_evals
from skilltax.core import Outcome
from skilltax.graders.check import CheckGrader
from skilltax.sandbox.none import NoSandbox
from skilltax.skills.git import read_library_at
from skilltax.skills.library import read_library

from helpers import need, write_skill

GRADE = "\nraise SystemExit(open('response.txt').read() != KEY)\n"
HERE = "import sys\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
KEY = "KEY = 'oolong'"
PLAIN = {"scripts/grade.py": f"from key import KEY{GRADE}", "scripts/key.py": KEY}
VALIDATORS = {
    "import": ("python3 scripts/grade.py", PLAIN),
    "package": (
        "python3 grade.py",
        {
            "grade.py": f"def get():\n    from lib import a\n    return a.KEY\nKEY = get(){GRADE}",
            "lib/__init__.py": "",
            "lib/a.py": "from .deep.b import KEY",
            "lib/deep/b.py": "from ..c import KEY",
            "lib/c.py": KEY,
        },
    ),
    "module path": (
        "python3 evals/grade.py",
        {
            "evals/grade.py": f"{HERE}sys.path.append(str(HERE.parent / 'lib'))\n"
            f"from key import KEY{GRADE}",
            "lib/key.py": KEY,
        },
    ),
    "module": (
        "python3 -m checks",
        {"checks/__main__.py": f"from .key import KEY{GRADE}", "checks/key.py": KEY},
    ),
    "inline": ("python3 -c \"import key; exit(key.KEY != '$RESPONSE_TEXT')\"", {"key.py": KEY}),
    "data": (
        "python3 scripts/grade.py",
        {
            "scripts/grade.py": f"{HERE}KEY = (HERE.parent / 'data' / 'k.txt').read_text(){GRADE}",
            "data/k.txt": "oolong",
        },
    ),
    "data by pattern": (
        "python3 grade.py a",
        {
            "grade.py": f"import sys\nKEY = open(f'gold/{{sys.argv[1]}}.txt').read(){GRADE}",
            "gold/a.txt": "oolong",
        },
    ),
    "shell": (
        "sh checks/grade.sh",
        {
            "checks/grade.sh": '. "$(dirname "$0")/lib.sh"\ntest "$KEY" = "$RESPONSE_TEXT"',
            "checks/lib.sh": "KEY=$(cat key.txt)",
            "key.txt": "oolong",
        },
    ),
    "node": (
        "node checks/grade.js",
        {
            "checks/grade.js": "process.exit(+(require('../lib') != process.env.RESPONSE_TEXT))",
            "lib/index.js": "module.exports = require('./key')",
            "lib/key.json": '"oolong"',
        },
    ),
}


def skill_with(root, command, files, place="eval.yaml", body="Run scripts/brew.py."):
    skill = write_skill(root, "tea", body=body)
    case = {"name": "a", "prompt": "Which tea?", "validators": [{"cmd": command}]}
    evals = json.dumps({"evals" if place.endswith("json") else "cases": [case]})
    for path, text in {"scripts/brew.py": "import os", **files, place: evals}.items():
        (skill / path).parent.mkdir(parents=True, exist_ok=True)
        (skill / path).write_text(text)
    return skill


def installed(library):
    return {file.path for file in library.skills[0].files} - {"SKILL.md", "scripts/brew.py"}


def grades(skill):
    (task,) = find_evals([skill]).tasks
    aids = SimpleNamespace(sandbox=NoSandbox())
    return [CheckGrader().grade(task, Outcome(reply), aids).passed for reply in ("oolong", "no")]


def commit(repo, *paths):
    settings = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
    for args in (["init"], ["add", *paths], ["commit", "-m", "Add a skill"]):
        subprocess.run([need("git"), "-C", repo, *settings, *args], check=True, capture_output=True)


@pytest.mark.parametrize(
    "place", ["eval.yaml", "evals/eval.yaml", "evals.json", "evals/evals.json"]
)
@pytest.mark.parametrize(("command", "files"), VALIDATORS.values(), ids=VALIDATORS)
def test_what_only_a_validator_uses_goes_to_it_alone(tmp_path, command, files, place):
    skill = skill_with(tmp_path, command, {**files, "data/menu.txt": "x"}, place)
    for exclude in ((), find_evals([skill]).private):
        library = read_library(skill, exclude)
        assert (installed(library), library.warnings) == ({"data/menu.txt"}, ())
        assert len(library.skills[0].files) == 3
    if command.startswith("node"):
        need("node")
    assert grades(skill) == [True, False]


def test_a_script_named_from_the_evals_folder_keeps_its_neighbours(tmp_path):
    files = {"evals/grade.py": PLAIN["scripts/grade.py"], "evals/key.py": KEY}
    skill = skill_with(tmp_path, "python3 grade.py", files, "evals/eval.yaml")
    assert grades(skill) == [True, False]


@pytest.mark.parametrize(
    ("body", "files"),
    [
        ("Read scripts/key.py.", {}),
        ("```python\nfrom key import KEY\n```", {}),
        ("Brew.", {"scripts/brew.py": "import key"}),
        ("See [more](more.md).", {"more.md": "Run `key.py`."}),
    ],
)
def test_what_the_skill_uses_too_stays_with_a_warning(tmp_path, body, files):
    skill = skill_with(tmp_path, "python3 scripts/grade.py", PLAIN | files, body=body)
    library = read_library(skill, find_evals([skill]).private)
    assert installed(library) - {"more.md"} == {"scripts/key.py"}
    (warning,) = library.warnings
    assert warning.endswith("both the skill and its validators use: scripts/key.py")
    assert grades(skill) == [True, False]


def test_the_skills_files_never_stand_in_for_the_agents_work(tmp_path):
    files = {"grade.py": "open('README.md'), open('menu.json')", "README.md": "", "menu.json": ""}
    skill = skill_with(tmp_path, "python3 grade.py", files, body="Write one like menu.json.")
    (task,) = find_evals([skill]).tasks
    assert [file.path for file in task.rubric.files] == ["grade.py"]
    assert installed(read_library(skill)) == {"README.md", "menu.json"}


@pytest.mark.parametrize("committed", [["."], ["SKILL.md", "scripts"]])
def test_an_earlier_version_is_without_them_too(tmp_path, committed):
    skill = skill_with(tmp_path, "python3 scripts/grade.py", PLAIN)
    commit(skill, *committed)
    assert installed(read_library_at(skill, "HEAD", find_evals([skill]).private)) == set()


def test_an_earlier_version_keeps_a_module_that_it_used_then(tmp_path):
    skill = skill_with(
        tmp_path, "python3 scripts/grade.py", PLAIN | {"scripts/brew.py": "import key"}
    )
    commit(skill, ".")
    (skill / "scripts/brew.py").write_text("")
    private = find_evals([skill]).private
    assert installed(read_library(skill, private)) == set()
    assert installed(read_library_at(skill, "HEAD", private)) == {"scripts/key.py"}
