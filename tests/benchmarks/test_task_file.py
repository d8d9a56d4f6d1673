import pytest

from skilltax.benchmarks.probes import ProbeBank
from skilltax.benchmarks.task_file import TaskFile
from skilltax.core import InputError, Rubric


def load(folder, text, name="tasks.yaml", **options):
    (folder / name).write_text(text, newline="")
    return TaskFile(str(folder / name), **options).load()


def with_files(folder, files):
    return load(folder, f"- {{id: a, prompt: p, answer: 1, files: {files}}}").tasks[0].files


YAML = """\
- id: 007
  prompt: |
    One,
    two
  answer: 1.10
  tolerance: 1%
  tags: [x, y]
"""
JSON = '{"id": "007", "prompt": "One,\\ntwo", "answer": 1.10, "tolerance": 0.01, "tags": ["x","y"]}'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.yaml", YAML),
        ("t.yml", "\ufefftasks:\r\n" + YAML.replace("\n", "\r\n")),
        ("t.json", f"[{JSON}]"),
        ("t.jsonl", JSON),
        ("t.csv", 'ID;Prompt;Answer;Tolerance;Tags;Owner\r\n007;"One,\r\ntwo";1.10;0,01;x, y;me'),
    ],
)
def test_every_format_gives_the_same_task(tmp_path, name, text):
    loaded = load(tmp_path, text, name)
    (task,) = loaded.tasks
    assert (loaded.name, task.id, task.prompt, task.tags) == ("t", "007", "One,\ntwo", ("x", "y"))
    assert task.rubric == Rubric("answer", {"answer": "1.10", "tolerance": 0.01})


def test_notes_and_the_default_tolerance(tmp_path):
    text = """
name: sums
notes: [Easy.]
tag_notes: {x: Made to gain.}
tasks:
  - {id: a, prompt: p, answer: 0}
  - {id: b, prompt: p, answer: 0, tolerance: 0}
"""
    loaded = load(tmp_path, text, tolerance="10%")
    assert (loaded.name, loaded.notes) == ("sums", ("Easy.",))
    assert loaded.tag_notes == {"x": "Made to gain."}
    assert [task.rubric.spec["tolerance"] for task in loaded.tasks] == [0.1, 0]


def test_a_default_tolerance_of_one_is_refused():
    with pytest.raises(InputError, match=r"benchmark\.tolerance is 1,.* 0\.01 or 1%"):
        TaskFile(tolerance=1)


def test_text_in_brackets_stays_text(tmp_path):
    (task,) = load(tmp_path, '{"id": 1, "prompt": "p", "answer": "[1, 2]"}', "t.jsonl").tasks
    assert task.rubric.spec["answer"] == "[1, 2]"


def test_files_keep_their_place_and_are_read_once(tmp_path):
    (tmp_path / "in/data").mkdir(parents=True)
    (tmp_path / "in/data/a.txt").write_text("inside")
    (tmp_path / "b.txt").write_text("outside")
    files = with_files(tmp_path / "in", "[data, ./data/a.txt, ../b.txt]")
    assert [(f.path, f.data) for f in files] == [("b.txt", b"outside"), ("data/a.txt", b"inside")]
    text = "id,prompt,answer,files\na,p,1,data\nb,p,1,data\\a.txt"
    one, other = load(tmp_path / "in", text, "t.csv").tasks
    assert one.files[0].data is other.files[0].data


def test_the_answers_never_reach_the_workspace(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "link").symlink_to("tasks.yaml")
    assert [file.path for file in with_files(tmp_path, ".")] == ["a.txt"]
    for name in ("tasks.yaml", "link"):
        with pytest.raises(InputError, match="holds the answers"):
            with_files(tmp_path, name)


def test_bad_files(tmp_path):
    (tmp_path / "in/loop").mkdir(parents=True)
    (tmp_path / "in/loop/again").symlink_to(".")
    (tmp_path / "in/a").write_text("1")
    (tmp_path / "a").write_text("2")
    for files, cause in {"[a, ../a]": "both be 'a'", "b": "not exist", "loop": "back"}.items():
        with pytest.raises(InputError, match=cause):
            with_files(tmp_path / "in", files)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.yaml", "", "no tasks"),
        ("t.json", "", "no tasks"),
        ("t.csv", "id,prompt,answer\n", "no rows"),
        ("t.yaml", "task: []", "Did you mean 'tasks'"),
        ("t.yaml", "hello", "list of tasks"),
        ("t.yaml", "- {id: a, prompt: p, answer: 1}\n" * 2, "'a', at line 1 and line 2"),
        ("t.yaml", "- {id: a, prompt: p}", "line 1: answer is missing"),
        ("t.yaml", "- {id: a, prompt: p, answer: [1]}", "answer is a list"),
        ("t.yaml", "- {id: a, promt: p, answer: 1}", "Did you mean 'prompt'"),
        ("t.yaml", "- {id: a, prompt: p, answer: 1, tolerance: -1}", "tolerance is '-1'"),
        ("t.yaml", "- {id: a, prompt: p, answer: 1 km, tolerance: 1%}", "plain number"),
        ("t.csv", "id,prompt,answer,tolerence\na,p,1,1", "Did you mean 'tolerance'"),
        ("t.yaml", "- {id: a, prompt: p, answer: 1, tolerance: 5}", "0.05 or 5%"),
        ("t.csv", "id,prompt,answer,tolerance\na,p,1,100%", "a reply of 0 would pass"),
        ("t.jsonl", '{"id": 1, "prompt": "p", "answer": [1]}', "answer is a list"),
        (
            "t.jsonl",
            JSON + '\n\n{"id": 1, "prompt": "p", "Answer": {"a": 1}}',
            "line 3: answer is a",
        ),
        ("t.csv", "id,prompt\na,p", "no 'answer' column"),
    ],
)
def test_bad_task_files(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        load(tmp_path, text, name)


@pytest.mark.parametrize("loader", [TaskFile, ProbeBank])
@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("t.yaml", "- {id: a, prompt: p, answer: 1}\n- {id: b, prompt: ' ', answer: 2}", "line 2"),
        ("t.json", '[{"id": "a", "prompt": "p", "answer": 1}, {"id": "b"}]', "item 2"),
        ("t.csv", "id,prompt,answer\na,p,1\nb,,\n", "line 3"),
    ],
)
def test_a_blank_prompt_leaves_out_only_its_task(tmp_path, loader, name, text, place):
    (tmp_path / name).write_text(text)
    loaded = loader(str(tmp_path / name)).load()
    assert [task.id for task in loaded.tasks] == ["a"]
    assert loaded.left_out == {"b": f"its prompt is blank ({name}, {place})"}


def test_a_file_of_blank_prompts_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 1: prompt is missing or empty, as in every task"):
        load(tmp_path, "- {id: a, answer: 1}")


def test_the_answers_of_a_task_that_is_left_out_stay_hidden(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("input", "key"):
        (tmp_path / "data" / name).write_text(name)
    text = "- {id: a, prompt: p, answer: 1, files: data}\n- {id: b, check: ls, hidden: data/key}"
    assert [file.path for file in load(tmp_path, text).tasks[0].files] == ["data/input"]
