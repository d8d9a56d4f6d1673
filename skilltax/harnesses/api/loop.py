"""The built-in agent's loop: ask the model, run the tools that it calls, and ask again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from skilltax.core import Outcome, Step, Trace, faults
from skilltax.core.merging import merged
from skilltax.harnesses.api.conversation import Conversation
from skilltax.harnesses.api.tools import Toolbox
from skilltax.proxy.client import ModelClient

_EMPTY = "The reply was empty. Ollama, for one, drops a tool call that it cannot read."


def converse(
    conversation: Conversation,
    prompt: str,
    settings: Mapping[str, Any],
    client: ModelClient,
    toolbox: Toolbox | None,
) -> Outcome:
    """Run until the model replies without a call. If the client ends the run, it knows why."""
    conversation.add_prompt(prompt)
    steps = [Step("system", conversation.system)] if conversation.system else []
    steps.append(Step("user", prompt))
    bodies: list[bytes] = []
    ending = faults.CUT_SHORT
    while not client.control.stopped:
        attempt = client.ask(conversation.api, merged(conversation.request(), settings))
        if attempt.answer is None or attempt.fault:
            break
        assert attempt.reply
        assert attempt.meter
        bodies.append(attempt.reply.body)
        step = replace(attempt.answer.step, usage=attempt.meter.usage)
        if attempt.answer.stop == "length" or not (toolbox and step.tool_calls):
            steps.append(step)
            ending = faults.OUTPUT_CAP if attempt.answer.stop == "length" else faults.FINISHED
            ending = replace(ending, reply=step.message)
            if attempt.answer.empty and not ending.detail:
                ending = replace(ending, detail=_EMPTY)
            break
        calls = tuple(map(toolbox.use, step.tool_calls))
        steps.append(replace(step, tool_calls=calls))
        conversation.add_turn(attempt.answer, calls)
        if toolbox.disk_exceeded:
            ending = faults.limit("The agent wrote more to disk than sandbox.disk_mb allows.")
            break
    if ending is faults.CUT_SHORT and client.control.timed_out:
        ending = faults.limit("The agent reached its time limit.")
    return replace(ending, trace=Trace(tuple(steps)), transcript=b"\n".join(bodies))
