import hashlib
import shutil

import pytest

from skilltax.benchmarks import hashes
from skilltax.benchmarks.officeqa import OfficeQa
from skilltax.core import InputError

QUESTIONS = (
    "uid,question,answer,source_docs,source_files,difficulty\r\n"
    'Q1,How many {ships} sailed?,"1,204",,"one.txt\r\ntwo.txt",Hard\r\n'
    "Q2,When did the toll end?,May 1931,,two.txt,easy\r\n"
    "Q3,Who paid?,Peru,,three.txt,easy\r\n"
)
CORPUS = "treasury_bulletins_parsed/transformed"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("SKILLTAX_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "officeqa"
    (folder / CORPUS).mkdir(parents=True)
    (folder / "officeqa_full.csv").write_bytes(QUESTIONS.encode())
    for name in ("one", "two"):
        (folder / CORPUS / f"{name}.txt").write_text(f"Bulletin {name}")
    return folder


def corpus_of(data):
    return OfficeQa(str(data)).load().tasks[0].folders[0]


@pytest.mark.parametrize("name", ["", "officeqa_full.csv"])
def test_the_download_loads(data, name):
    loaded = OfficeQa(str(data / name)).load()
    first, second = loaded.tasks
    assert (first.id, first.tags, second.tags) == ("Q1", ("hard",), ("easy",))
    assert first.rubric.spec == {"answer": "1,204", "tolerance": 0.01}
    assert "How many {ships} sailed?" in first.prompt
    assert "<FINAL_ANSWER>" in first.prompt
    assert "one.txt" not in first.prompt
    (corpus,) = first.folders
    assert (corpus.path, corpus.source, corpus.writable) == ("corpus", data / CORPUS, False)
    assert loaded.private == (data / "officeqa_full.csv",)
    assert loaded.left_out == {"Q3": "the corpus lacks three.txt"}
    assert hashlib.sha256(QUESTIONS.encode()).hexdigest() in loaded.notes[0]


def test_the_corpus_is_keyed_by_content_and_read_once(data, monkeypatch):
    before = corpus_of(data)
    assert corpus_of(shutil.copytree(data, data.with_name("moved"))).digest == before.digest
    with monkeypatch.context() as patch:
        patch.setattr(hashes, "sha256_of", lambda path: pytest.fail(f"read {path} again"))
        assert corpus_of(data) == before
    (data / CORPUS / "one.txt").write_text("Bulletin 0ne")
    assert corpus_of(data).digest != before.digest


def test_a_revised_answer_breaks_the_pin_and_reruns_no_agent(data):
    pinned = OfficeQa(str(data), sha256=hashlib.sha256(QUESTIONS.encode()).hexdigest().upper())
    before = pinned.load().tasks[0]
    (data / "officeqa_full.csv").write_text(QUESTIONS.replace("1,204", "1,205"))
    with pytest.raises(InputError, match=r"benchmark\.sha256"):
        pinned.load()
    after = OfficeQa(str(data)).load().tasks[0]
    assert after.digest == before.digest
    assert after.rubric.digest != before.rubric.digest


def test_answers_never_reach_the_corpus(data):
    with pytest.raises(InputError, match="could read the answers"):
        OfficeQa(str(data), corpus=str(data)).load()
    copy = shutil.copy(data / "officeqa_full.csv", data / CORPUS / ".backup")
    with pytest.raises(InputError, match="could read the answers"):
        OfficeQa(str(data)).load()
    copy.unlink()
    copy.symlink_to(data / "officeqa_full.csv")
    with pytest.raises(InputError, match="links out of the corpus"):
        OfficeQa(str(data)).load()


def test_missing_data_says_how_to_get_it(data):
    shutil.rmtree(data / CORPUS)
    for path in (None, str(data / "nowhere"), str(data), str(data.parent)):
        with pytest.raises(InputError, match=r"gated.*hf download.*benchmark\.path"):
            OfficeQa(path).load()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",answer,", ",reply,", "no column answer"),
        ("Q2", "Q1", "line 4: uid is 'Q1'"),
        ("Peru", "", "answer is empty"),
        ("two.txt", "four.txt", "No question"),
    ],
)
def test_bad_questions_are_refused(data, old, new, message):
    (data / "officeqa_full.csv").write_bytes(QUESTIONS.replace(old, new).encode())
    with pytest.raises(InputError, match=message):
        OfficeQa(str(data)).load()


@pytest.mark.parametrize("field", [{"tolerance": 1}, {"tolerance": -0.1}, {"sha256": "abc"}])
def test_bad_settings_are_refused(field):
    with pytest.raises(InputError, match=f"benchmark.{next(iter(field))}"):
        OfficeQa(**field)


def test_a_blank_question_is_left_out(data):
    (data / "officeqa_full.csv").write_text(QUESTIONS + "Q4, ,,,two.txt,easy\n")
    loaded = OfficeQa(str(data)).load()
    assert [task.id for task in loaded.tasks] == ["Q1", "Q2"]
    assert loaded.left_out["Q4"] == "its question is blank"
