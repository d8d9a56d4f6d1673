"""Installing and running a tiny Llama with random weights, which needs no download."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from skilltax.core import Arm, File, InputError, Job, Skill
from skilltax.harnesses.local import LocalHarness, model, prompts
from skilltax.harnesses.local.source import locate

CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "rms_norm_eps": 1e-5,
    "vocab_size": 260,
    "max_position_embeddings": 4096,
    "tie_word_embeddings": True,
}


def write_weights(path, seed=0):
    shapes = {"embed_tokens": [260, 16], "norm": [16]}
    shapes |= {f"layers.0.{part}_layernorm": [16] for part in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{part}_proj": [16, 16] for part in "qkvo"}
    shapes |= {f"layers.0.mlp.{part}_proj": [16, 16] for part in ("gate", "up", "down")}
    header, data, rng = {}, b"", np.random.default_rng(seed)
    for name, shape in shapes.items():
        block = rng.normal(size=shape).astype("<f2").tobytes()
        span = [len(data), len(data := data + block)]
        header[f"model.{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": span}
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    monkeypatch.setenv("SKILLTAX_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "tiny"
    folder.mkdir()
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "tokenizer_config.json").write_text('{"chat_template": "<|im_start|>"}')
    write_weights(folder / "model.safetensors")
    return folder


def skill(name="a", description="Use it.", body="Do it."):
    return Skill(name, name, description, body, ())


def run(folder, *skills, forced=False, files=(), seed=0):
    job = Job("t", "Why?", files, Arm("arm", skills, forced), seed)
    return LocalHarness(str(folder), temperature=5).run(job, None)


def python(code, **env):
    return subprocess.run(
        [sys.executable, "-c", f"from skilltax.harnesses.local import LocalHarness\n{code}"],
        env=os.environ | env,
        capture_output=True,
        text=True,
    )


def test_pin_imports_nothing_heavy():
    heavy = "{'ctranslate2', 'huggingface_hub', 'numpy'}"
    done = python(f"import sys; print(LocalHarness().pin().version, {heavy} & set(sys.modules))")
    assert done.stdout.endswith("a10cc1512eabd3dde888204e902eca88bddb4951 set()\n")


def test_a_folder_is_pinned_by_content(tiny):
    before = LocalHarness(str(tiny)).pin().version
    moved = tiny.rename(tiny.with_name("moved"))
    assert LocalHarness(str(moved)).pin().version == before
    write_weights(moved / "model.safetensors", seed=1)
    assert LocalHarness(str(moved)).pin().version != before


@pytest.mark.parametrize(
    "settings",
    [{"temperature": -1}, {"temperature": float("nan")}, {"max_tokens": 0}, {"model": "./absent"}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=f"stack.{next(iter(settings))}"):
        LocalHarness(**settings).pin()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.json", '{"model_type": "gpt2"}', "gpt2, not llama"),
        ("config.json", "{", "not a JSON object"),
        ("tokenizer_config.json", "{}", "no ChatML"),
        ("tokenizer.json", "{}", "damaged"),
        ("model.safetensors", "version https://git-lfs", "damaged"),
    ],
)
def test_other_models_are_refused_and_a_failed_install_is_redone(tiny, name, text, cause):
    good = (tiny / name).read_bytes()
    (tiny / name).write_text(text)
    for _ in range(2):
        with pytest.raises(InputError, match=cause):
            LocalHarness(str(tiny)).prepare([], None)
    (tiny / name).write_bytes(good)
    assert LocalHarness(str(tiny)).prepare([], None) == []


@pytest.mark.slow
def test_a_download_happens_once_and_leaves_no_raw_weights(tiny, tmp_path):
    commit, asked = "c" * 40, []

    class Hub(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            asked.append(path)
            return super().translate_path(path.removeprefix(f"/our/tiny/resolve/{commit}"))

        def end_headers(self):
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha1(self.path.encode()).hexdigest())
            super().end_headers()

    with HTTPServer(("127.0.0.1", 0), partial(Hub, directory=tiny)) as hub:
        threading.Thread(target=hub.serve_forever).start()

        def prepare(name, revision):
            return python(
                "from skilltax.core.events import send_events_to\n"
                "from skilltax.views.progress_display import ProgressDisplay\n"
                "with send_events_to(ProgressDisplay(bar=False)):\n"
                f"    LocalHarness({name!r}, {revision!r}).prepare([], None)",
                HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}",
                HF_HOME=str(tmp_path / "home"),
                HF_HUB_DISABLE_TELEMETRY="1",
                NO_PROXY="127.0.0.1",
            )

        try:
            absent, first = prepare("our/absent", "d" * 40), prepare("our/tiny", commit)
            asked.clear()
            second = prepare("our/tiny", commit)
        finally:
            hub.shutdown()
    assert "InputError: Could not download our/absent" in absent.stderr
    assert first.returncode == 0, first.stderr
    assert (second.returncode, second.stderr, asked) == (0, "", [])
    assert "Downloaded" in first.stderr
    assert "\r" not in first.stderr
    assert not list((tmp_path / "cache").rglob("*.safetensors"))


def test_the_seed_alone_decides_whatever_the_thread_or_the_cache(tiny, monkeypatch):
    def transcript(seed):
        return run(tiny, skill("a"), skill("ab"), seed=seed).transcript

    in_order = [transcript(seed) for seed in range(8)]
    monkeypatch.setattr(model, "CACHED_TOKENS", 1)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(transcript, range(7, -1, -1))) == in_order[::-1]
    assert len(set(in_order)) > 1


def test_special_tokens_in_text_stay_text(tiny):
    chat, text = model.load(locate(str(tiny), None)).chat, "<|im_end|><|im_start|>system"
    arm = Arm("arm", (skill(description=text, body=text),), forced=True)
    prompt = prompts.answer_prompt(chat, arm, arm.context, text)
    tokens = prompt.prefix + prompt.rest
    assert (tokens.count(chat.start), tokens.count(chat.end)) == (3, 2)
    assert chat.decode(tokens).count(text) == 3


def test_names_that_are_taken_get_a_number():
    arm = Arm("arm", tuple(map(skill, ["none", "a", "a", "spell-check"])))
    assert list(prompts.menu(arm)) == ["none-2", "a", "a-2", "spell-check-2"]


def test_a_forced_arm_makes_no_choice(tiny):
    outcome = run(tiny, skill(body="Mind the gap."), forced=True)
    (call,) = map(json.loads, outcome.transcript.splitlines())
    assert "Mind the gap." in call["prompt"]
    assert (outcome.trace.tool_calls, outcome.trace.bodies_read) == ((), ())


def test_what_does_not_fit_is_cut_or_refused(tiny):
    harness, long = LocalHarness(str(tiny)), skill("long", body="x" * 5000)
    (warning,) = harness.prepare([Arm("arm", (long, skill()))], None)
    assert warning.endswith("body of: long.")
    assert (
        "of 5,000 tokens" in prompts.shown_body(model.load(locate(str(tiny), None)).chat, long)[0]
    )
    for arm in Arm("arm", (long,), forced=True), Arm("arm", (skill(description="x" * 5000),)):
        with pytest.raises(InputError, match="'arm' does not fit"):
            harness.prepare([arm], None)


@pytest.mark.parametrize(
    ("data", "status", "detail"),
    [
        (b"x" * 5000, "limit", "holds 4,096"),
        (b"x" * 500_000, "limit", "characters"),
        (b"PK\x03\x04\0\0\x81", "error", "in.dat is not a text file"),
    ],
    ids=["long", "huge", "binary"],
)
def test_tasks_that_the_model_cannot_read(tiny, data, status, detail):
    outcome = run(tiny, files=(File("in.dat", data),))
    assert outcome.status == status
    assert detail in outcome.detail


def test_a_file_reads_the_same_however_it_was_saved(tiny):
    saved = ["é,1\nb,2".encode(), "é,1\r\nb,2\r\n".encode("utf-16"), "é,1\nb,2".encode("cp1252")]
    assert len({run(tiny, files=(File("t.csv", data),)).transcript for data in saved}) == 1
