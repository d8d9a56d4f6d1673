"""Replies that must fit a schema: from a tiny Llama with random weights, and the real model."""

import json
import runpy

import pytest
from jsonschema import validate

from skilltax.core import Arm, File, InputError, Job, Skill
from skilltax.core.built import REPLY_SCHEMA
from skilltax.harnesses.local import LocalHarness
from skilltax.harnesses.local.shapes import SLUG

from helpers import ROOT, missing

tiny = runpy.run_path(ROOT / "tests/harnesses/test_local_install.py")["tiny"]

NAME = {"type": "string", "pattern": SLUG, "maxLength": 64}
NO_SKILLS = Arm("none")


def fields(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def array(items, **bounds):
    return {"type": "array", "items": items, **bounds}


def run(harness, schema, prompt="Why?", arm=NO_SKILLS, seed=0):
    data = schema if isinstance(schema, bytes) else json.dumps(schema).encode()
    return harness.run(Job("t", prompt, (File(REPLY_SCHEMA, data),), arm, seed), None)


@pytest.mark.parametrize("seed", range(5))
def test_even_random_weights_give_a_valid_reply(tiny, seed):
    labels = array({"enum": ["T1", "T10", 'a "b"']}, minItems=2, uniqueItems=True)
    schema = fields(
        signals=array(fields(name=NAME, trials=labels), maxItems=2),
        short=NAME | {"minLength": 3, "maxLength": 3},
        line={"type": "string", "minLength": 20, "maxLength": 25},
        body={"type": "string"},
        keep={"type": "boolean"},
        nothing=array(NAME, maxItems=0),
    )
    schema["properties"]["optional"] = {"type": "number"}
    harness = LocalHarness(str(tiny), temperature=5, max_tokens=1)
    outcome = run(harness, schema, seed=seed)
    validate(reply := json.loads(outcome.reply), schema)
    assert list(reply) == schema["required"]
    assert run(harness, schema, seed=seed) == outcome


def test_each_call_is_recorded_and_shows_the_forced_body_but_not_the_schema(tiny):
    arm = Arm("arm", (Skill("a", "a", "Use it.", "Mind the gap.", ()),), forced=True)
    schema = fields(name=NAME | {"description": "What it is"}, keep={"type": "boolean"})
    outcome = run(LocalHarness(str(tiny)), schema, arm=arm)
    name, keep = map(json.loads, outcome.transcript.splitlines())
    assert (name["call"], keep["call"]) == ("name", "keep")
    assert "What it is" in name["prompt"]
    assert arm.context in keep["prompt"]
    assert "properties" not in keep["prompt"]
    assert outcome.trace.usage.input_tokens > 2 * len(arm.context)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (b"{", "not a JSON Schema"),
        (b"[" * 50_000, "not a JSON Schema"),
        (b" " * 200_000, "over 100,000 bytes"),
        ({"type": "string", "maxLength": "9"}, "not a JSON Schema"),
        (fields(n={"type": "integer"}), "reply.schema.json/n: its type"),
        ({"type": "string", "pattern": "a+"}, "its pattern"),
        ({"type": "string", "format": "date"}, "format"),
        ({"enum": [1]}, "its enum"),
        ({"type": "array"}, "no type"),
        (array(NAME, minItems=2, maxItems=1), "no value fits"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unsupported_schema_is_an_error(tiny, schema, cause):
    outcome = run(LocalHarness(str(tiny)), schema)
    assert outcome.status == "error"
    assert cause in outcome.detail


@pytest.mark.parametrize(
    ("schema", "prompt", "cause"),
    [
        (NAME, "x" * 5000, "the model holds 4,096"),
        (array({"enum": ["a"]}, minItems=10**9), "Why?", "over 200"),
        (array({"enum": ["a"]}, minItems=2, uniqueItems=True), "Why?", "under 2 different"),
    ],
    ids=["context", "values", "unique"],
)
def test_a_reply_that_cannot_be_finished_is_a_limit(tiny, schema, prompt, cause):
    outcome = run(LocalHarness(str(tiny)), schema, prompt)
    assert (outcome.status, outcome.reply) == ("limit", "")
    assert cause in outcome.detail


@pytest.mark.slow
def test_the_real_model_fills_values_from_the_prompt():
    try:
        LocalHarness().prepare([], None)
    except InputError as error:
        missing(f"The local model ({error})")
    animal = {"enum": ["horse", "cat", "dog"], "description": "The animal in the story"}
    schema = fields(animal=animal, name=NAME, summary={"type": "string", "maxLength": 120})
    outcome = run(LocalHarness(), schema, "A story: a cat stole a fish from the market.")
    validate(reply := json.loads(outcome.reply), schema)
    assert reply["animal"] == "cat"
    assert "fish" in reply["summary"]
