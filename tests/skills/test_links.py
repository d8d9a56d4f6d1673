"""A skill is installed with what it links to."""

import subprocess
from dataclasses import replace

import pytest

from skilltax.core import Arm, File, Job
from skilltax.core.content import Folder, digest, write_files
from skilltax.experiments.changes import Changes
from skilltax.harnesses.installing import install_arm, unchanged_parts
from skilltax.sandbox.bubblewrap import Bubblewrap
from skilltax.skills.exposures import expose
from skilltax.skills.git import read_library_at
from skilltax.skills.layout import as_library
from skilltax.skills.library import read_library
from skilltax.skills.survey import passed_over, survey
from skilltax.study.artifacts import load_skills, save_arm

from helpers import need, write_skill


def put(folder, files):
    write_files(folder, [File(path, text.encode()) for path, text in files.items()])


def commit(repo):
    git = [need("git"), "-C", repo, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    for args in ("init -b main", "add .", "commit --no-gpg-sign -m Add", "rev-parse HEAD"):
        done = subprocess.run([*git, *args.split()], check=True, capture_output=True, text=True)
    return done.stdout.strip()


def plugin(folder, body, files, name="tides"):
    put(folder, {".claude-plugin/plugin.json": "{}", **files})
    return write_skill(folder / "skills", name, body=body)


def linked(library):
    return {file.path: file.data.decode() for file in library.skills[0].linked.files}


def arm_of(folder):
    return Arm("lib", read_library(folder).skills)


def run(arm, script, skills=".agents/skills", folders=()):
    need("bwrap")
    with Bubblewrap().open((), ()) as box:
        done = install_arm(box, skills, Job("t", "", (), arm, 0, folders))
        env = {**done.env, "S": done.folder}
        return box.run(["sh", "-c", script], stdin="", env=env, timeout_sec=30).stdout.decode()


@pytest.mark.parametrize(
    "body",
    [
        "[codes](../../notes/codes.md#top)",
        "Read ../../notes/codes.md.",
        "**../../notes/codes.md**",
        "See `../../notes/`",
        "See ../../notes/<topic>.md",
        "See ..\\..\\notes\\codes.md",
        "cat ${CLAUDE_SKILL_DIR}/../../notes/codes.md",
        'cat "$CLAUDE_PLUGIN_ROOT"/notes/codes.md',
        "cd ${CLAUDE_PLUGIN_ROOT} && cat notes/codes.md",
    ],
)
def test_only_what_is_linked_comes_along(tmp_path, body):
    skill = plugin(tmp_path, body, {"notes/codes.md": "kelp", "other.md": "no"})
    assert linked(read_library(skill)) == {"notes/codes.md": "kelp"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_page_saved_on_windows_links_alike(tmp_path, encoding):
    page = plugin(tmp_path, "Café [a](../../my%20notes.md)\n", {"my notes.md": "kelp"}) / "SKILL.md"
    page.write_text(page.read_text(), encoding=encoding, newline="\r\n")
    assert linked(read_library(page)) == {"my notes.md": "kelp"}


def test_a_skill_that_links_to_nothing_keeps_its_digest(tmp_path):
    skill = plugin(tmp_path, "cd ../.. and see ../../absent.md or ../moon/SKILL.md", {"a.md": ""})
    write_skill(skill.parent, "moon")
    arm = arm_of(tmp_path)
    assert arm.digest == digest(sorted(file.digest for file in arm.files), False, False)


def test_a_script_runs_from_the_plugin_with_what_it_imports(tmp_path):
    script = "import lib.tide, pathlib\nroot = pathlib.Path(__file__).parents[1]\n"
    script += "print((root / 'data' / 'a.txt').read_text())"
    files = {"bin/go.py": script, "bin/lib/tide.py": "", "data/a.txt": "kelp"}
    arm = arm_of(plugin(tmp_path, "python3 ${CLAUDE_PLUGIN_ROOT}/bin/go.py", files))
    both = 'tail -1 $S/tides/SKILL.md | sh; python3 "$CLAUDE_PLUGIN_ROOT/bin/go.py"'
    assert run(arm, both) == "kelp\nkelp\n"


def test_answers_and_ignored_files_never_come_along(tmp_path):
    never = ["evals/a.md", ".env", "local.md", "key.yaml", "tests/t/out.txt", "skills/b/evals/x.md"]
    body = " ".join(f"../../{name}" for name in (*never, "tests/", "a.md", "../beyond.md"))
    files = dict.fromkeys((*never, "tests/t/eval.yaml", "skills/b/SKILL.md", "a.md"), "x")
    skill = plugin(tmp_path / "p", body, {**files, ".gitignore": "local.md"})
    put(tmp_path, {"beyond.md": "x"})
    commit(tmp_path / "p")
    library = read_library(skill, [tmp_path / "p/key.yaml"])
    assert linked(library) == {"a.md": "x"}
    assert "git ignores: ../../local.md from tides" in " ".join(library.warnings)


def test_two_plugins_each_get_their_own_file_of_one_name(tmp_path):
    for name in ("a", "b"):
        plugin(tmp_path / "all" / name, "cat ../../codes.md", {"codes.md": name}, name)
    arm = arm_of(tmp_path / "all")
    script = "for s in a b; do cd $S/$s; tail -1 SKILL.md | sh; done"
    assert run(arm, script) == "ab"
    write_files(tmp_path / "out", as_library(arm.skills, File("note", b"")))
    assert arm_of(tmp_path / "out").digest == arm.digest


@pytest.mark.parametrize("path", ["../../CLAUDE.md", "../../agents/a.md", "../moon/SKILL.md"])
def test_a_linked_file_is_never_where_the_agent_would_load_it(tmp_path, path):
    skill = plugin(tmp_path, f"cat {path}", {})
    (skill / path).parent.mkdir(exist_ok=True)
    (skill / path).write_text("kelp")
    script = f"cd $S/tides; cat {path}; tail -1 SKILL.md | sh"
    assert run(arm_of(skill), script, ".claude/skills") == "kelp"


def test_a_forced_context_is_recognised_whatever_its_paths_become():
    assert unchanged_parts("A ${CLAUDE_PLUGIN_ROOT}/x B ../../y.md C") == ["A ", "/x B ", " C"]


def test_an_edit_to_a_linked_file_is_a_change_to_its_skill(tmp_path):
    skill = plugin(tmp_path / "p", "../../codes.md", {"codes.md": "old"})
    write_skill(skill.parent, "moon", body="../tides/SKILL.md")
    commit(tmp_path / "p")
    old = Arm("old", read_library_at(skill.parent, "main").skills)
    assert old.digest == arm_of(skill.parent).digest
    put(tmp_path / "p", {"codes.md": "new"})
    new = arm_of(skill.parent)
    assert Changes(old, new).names == ["tides"]
    assert Changes(old, new).reverted(["tides"]).digest == old.digest
    save_arm(tmp_path, new)
    assert load_skills(tmp_path, new.digest) == new.skills
    for exposure in ("placebo", "descriptions"):
        assert not any(s.linked for s in expose(read_library(skill), exposure, "").skills)


def test_a_file_of_the_tasks_repository_comes_from_the_tasks_commit(tmp_path):
    repo = tmp_path / "repo"
    skill = write_skill(repo / ".claude/skills", "tides", body="../../../src/")
    put(repo, {"src/a.py": "broken"})
    start = commit(repo)
    put(repo, {"src/a.py": "solved", "src/b.py": "solved"})
    put(tmp_path / "then", {"src/a.py": "broken"})
    arm = Arm("lib", read_library(skill, commits=[start]).skills)
    task = Folder(".", tmp_path / "then", "", revision=start)
    script = "cat $S/tides/../../../src/*"
    assert run(arm, script, folders=(task,)) == "broken"
    assert run(arm, script, folders=(replace(task, omitted=("src",)),)) == ""


def test_a_symbolic_link_into_the_plugin_is_copied(tmp_path):
    skill = plugin(tmp_path, "", {"notes/a.md": "kelp"})
    (skill / "notes").symlink_to("../../notes")
    assert [file.path for file in arm_of(skill).files] == ["tides/SKILL.md", "tides/notes/a.md"]


def test_pages_about_evals_are_not_tests(tmp_path):
    skill = write_skill(tmp_path, "tides", body="guide/evals/b.md evals/c.md tests/evals/d.md")
    names = ("references/evals/a.md", "guide/evals/b.md", "evals/c.md", "tests/evals/d.md")
    put(skill, dict.fromkeys(names, ""))
    assert [f.path for f in arm_of(skill).skills[0].files[1:]] == [names[1], names[0]]


def test_lint_accounts_for_every_skill_file(tmp_path):
    outer = write_skill(tmp_path, "boats")
    for folder, name in ((outer, "oars"), (outer / "evals", "fake"), (tmp_path / "z", "tea")):
        write_skill(folder, name)
    write_skill(tmp_path, "tea")
    found = survey(tmp_path)
    assert [(entry.place, entry.inside) for entry in found] == [
        ("boats", None),
        ("boats/oars", "boats"),
        ("tea", None),
    ]
    assert list(passed_over(tmp_path, found)) == ["boats/evals/fake", "z/tea"]


@pytest.mark.parametrize(
    ("description", "cut"),
    [
        ("Post in #releases.", True),
        ("Post in\n  the #releases room.", True),
        ("#releases notes", True),
        ('"Post in #releases."', False),
        ("'Post.' # quoted", False),
        (">\n  Post in #releases.", False),
        ("Write C# code.", False),
        ("Post.\n# a comment", False),
    ],
)
def test_a_description_that_a_hash_cuts(tmp_path, description, cut):
    (entry,) = survey(write_skill(tmp_path, "log", description))
    assert any("' #'" in fault for fault in entry.faults) == cut
