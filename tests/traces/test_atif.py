import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import InputError, Search, Step, ToolCall, Trace, Usage
from skilltax.traces.atif import from_atif, to_atif

from helpers import shared

text = st.text(max_size=3)
counts = st.none() | st.integers(0, 10**9)
usages = st.builds(Usage, counts, counts, counts, st.none() | st.floats(0, 100))


def tuples(items):
    return st.lists(items, max_size=3).map(tuple)


calls = st.builds(
    ToolCall,
    st.sampled_from(["", "a", "b"]),
    text,
    st.dictionaries(text, counts, max_size=2),
    st.none() | text,
    st.booleans(),
)
steps = st.builds(Step, st.sampled_from(["system", "user"]), text) | st.builds(
    Step, st.just("agent"), text, text, tuples(calls), st.none() | usages
)
searches = tuples(st.builds(Search, text, st.none() | text))
traces = st.builds(
    Trace, tuples(steps), usages, st.none() | text, st.none() | tuples(text), searches
)


def write(trace):
    return json.loads(json.dumps(to_atif(trace, agent="a", version="1", session="s")))


def read(*steps, **root):
    steps = [{"step_id": n, "source": "agent", "message": ""} | s for n, s in enumerate(steps, 1)]
    return from_atif({"agent": {"name": "a", "version": "1"}, "steps": steps} | root, "t.json")


@given(traces)
def test_round_trip(trace):
    assert from_atif(write(trace), "t.json") == trace


def test_what_is_written():
    call = ToolCall("c", "sh", {"cmd": "ls"}, "no", failed=True)
    trace = Trace((Step("agent", "Hi", "Hm", (call,)),), Usage(5, 0), "m", ("tea",))
    assert write(trace) == {
        "schema_version": "ATIF-v1.8",
        "session_id": "s",
        "agent": {"name": "a", "version": "1", "model_name": "m"},
        "steps": [
            {
                "step_id": 1,
                "source": "agent",
                "message": "Hi",
                "reasoning_content": "Hm",
                "tool_calls": [
                    {
                        "tool_call_id": "c",
                        "function_name": "sh",
                        "arguments": {"cmd": "ls"},
                        "extra": {"failed": True},
                    }
                ],
                "observation": {"results": [{"source_call_id": "c", "content": "no"}]},
            }
        ],
        "final_metrics": {"total_prompt_tokens": 5, "total_completion_tokens": 0, "total_steps": 1},
        "extra": {"bodies_read": ["tea"], "searches": []},
    }


@pytest.mark.parametrize(
    ("name", "usage", "model", "tools"),
    [
        ("openhands", Usage(220, 80, None, 0.00135), None, ["str_replace_editor", "finish"]),
        ("terminus", Usage(2252, 160, 0, 0.00723), "gpt-4o", []),
    ],
)
def test_real_trajectories(name, usage, model, tools):
    document = json.loads(shared(f"formats/atif/{name}.trajectory.json").read_text())
    trace = from_atif(document, name)
    assert (trace.usage, trace.model, trace.bodies_read) == (usage, model, () if tools else None)
    assert [call.name for call in trace.tool_calls] == tools
    assert from_atif(write(trace), name) == trace


def test_another_writers_reads_and_searches_come_from_its_steps():
    def step(name, arguments, result):
        call = {"tool_call_id": "c", "function_name": name, "arguments": arguments}
        return {"tool_calls": [call], "observation": {"results": [{"content": result}]}}

    trace = read(
        step("execute_bash", {"command": "cat skills/tea/SKILL.md"}, "Steep it."),
        step("web_search", {"query": "sencha"}, "A green tea."),
        step("tool_search", {"query": "kettle"}, "None."),
        extra={"searches": 7},
    )
    assert (trace.bodies_read, trace.searches) == (("tea",), (Search("sencha"),))


def test_totals_fall_back_on_the_steps_and_missing_is_not_zero():
    first = {"metrics": {"prompt_tokens": 10, "completion_tokens": 1, "cost_usd": 0.5}}
    second = {"metrics": {"prompt_tokens": 20, "completion_tokens": 2, "cached_tokens": 8}}
    copied = first | {"is_copied_context": True}
    assert read(copied, first, {}, second).usage == Usage(30, 3, 8, None)
    assert read(first, final_metrics={"total_prompt_tokens": 0}).usage == Usage(0, 1, None, 0.5)
    assert read({}).usage == Usage()


def test_content_parts_and_results_that_name_no_call():
    parts = [{"type": "text", "text": "See"}, {"type": "image", "source": {"path": "a.png"}}]
    call = {"tool_call_id": "c", "function_name": "sh", "arguments": {}}
    seen = {"observation": {"results": [{"content": parts, "extra": {"is_error": True}}]}}
    trace = read({"tool_calls": [call]} | seen, {"message": parts} | seen)
    assert trace.tool_calls == (ToolCall("c", "sh", {}, "See\n[image]", failed=True),)
    assert trace.steps[1:] == (Step("agent", "See\n[image]"), Step("system", "See\n[image]"))


@pytest.mark.parametrize(
    ("step", "root", "message"),
    [
        ({}, {"schema_version": "ATIF-v2.0"}, "ATIF-v1.0 to ATIF-v1.8"),
        ({}, {"steps": []}, "Correct steps"),
        ({}, {"agent": "a"}, "agent: Input should be an object"),
        ({}, {"extra": {"bodies_read": "tea"}}, "extra.bodies_read"),
        ({}, {"final_metrics": {"total_cost_usd": float("nan")}}, "total_cost_usd"),
        ({"source": "assistant"}, {}, r"steps\[0\].source.*'agent'"),
        ({"message": [{"type": "text"}]}, {}, "message"),
        ({"metrics": {"prompt_tokens": -1}}, {}, "prompt_tokens"),
        ({"metrics": {"prompt_tokens": True}}, {}, "prompt_tokens"),
        ({"observation": {"results": [{"source_call_id": "x"}]}}, {}, "names no tool call"),
    ],
)
def test_malformed(step, root, message):
    with pytest.raises(InputError, match=f"t.json.*{message}"):
        read(step, **root)


@pytest.mark.parametrize("document", [None, [], "text", {}])
def test_not_a_trajectory(document):
    with pytest.raises(InputError, match="ATIF"):
        from_atif(document, "t.json")
