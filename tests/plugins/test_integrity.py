"""The checks of an arm, and prices, without a CLI."""

import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import Arm, Job, Skill, Step, Usage
from skilltax.core.prices import Price
from skilltax.core.wire import ModelRequest
from skilltax.harnesses.integrity import Baseline, faults, losses


def skill(folder, description="Use for tides.", name=None):
    return Skill(folder, name or folder, description, "Body.", ())


def request(system="", prompt="When?", tools=("bash",)):
    steps = Step("system", system), Step("user", prompt)
    return ModelRequest("chat", "model", steps, dict.fromkeys(tools, ""), {})


@given(st.lists(st.sampled_from(["a", "é", "<", ">", "&", "&amp;", "&lt;", '"', "'", " ", "\n"])))
def test_escaping_and_rewrapping_are_no_loss_but_a_cut_is(pieces):
    description = "".join(pieces) + " the end"
    skills = [skill("tides", description)]
    for sent in (html.escape(description), description.replace("<", "&lt;").replace(" ", "\n ")):
        assert not list(losses(request(), skills, {"tides": sent}))
        assert list(losses(request(), skills, {"tides": sent[:-1]}))


def test_another_skill_cannot_stand_in_for_a_lost_one():
    skills = [skill("a"), skill("b"), skill("c", name="a")]
    listed = {"a": "Use for tides.", "b": "Use for ti"}
    assert list(losses(request("Use for tides."), skills, listed)) == [
        "it drops c",
        "it cuts the description of b (to 10 of 14 characters)",
    ]


@pytest.mark.parametrize(
    ("sent", "listed", "fault"),
    [
        (request("# Skill: a Body."), ["a", "a/inner", "built-in"], None),
        (request("# Skill: a Body."), ["a", "planted"], "not the arm's: planted"),
        (request("# Skill: a Bod"), ["a"], "forced skill bodies"),
        (request("# Skill: a Body.", prompt="when?"), ["a"], "prompt"),
        (request("# Skill: a Body.", tools=()), ["a"], "differ from the control's in bash"),
        (request("# Skill: a Body.", tools=("bash", "webfetch")), ["a"], "own web tools"),
    ],
)
def test_faults(sent, listed, fault):
    job = Job("t", "When?", (), Arm("lib", (skill("a"),), forced=True), 0)
    found = list(faults(sent, job, listed, Baseline(frozenset(["bash"]), frozenset(["built-in"]))))
    assert fault in found[0] if fault else not found


def test_cost():
    price = Price(input=3, output=15, cache_read=0.3, cache_write=3.75)
    usage = Usage(input_tokens=4_000_000, output_tokens=1_000_000, cached_tokens=2_000_000)
    assert price.cost_usd(usage, 1_000_000) == pytest.approx(3 + 15 + 0.6 + 3.75)
    assert price.cost_usd(Usage(input_tokens=5)) is None
