"""A conversation as each of the three APIs wants it written."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from skilltax.core import ToolCall
from skilltax.core.wire import Api
from skilltax.traces.json_values import mappings, parsed
from skilltax.traces.replies import ModelReply
from skilltax.traces.wire import Tool

Object = dict[str, Any]


@dataclass
class Conversation:
    api: Api
    system: str
    tools: Sequence[Tool]
    items: list[Object] = field(default_factory=list)

    def add_prompt(self, text: str) -> None:
        self.items.append({"role": "user", "content": text})

    def add_turn(self, reply: ModelReply, calls: Sequence[ToolCall]) -> None:
        """Add the model's reply, and the results of its calls."""
        self.items += [_returnable(item) for item in reply.items if _can_return(item)]
        if self.api == "chat":
            self.items += [
                {"role": "tool", "tool_call_id": c.id, "content": c.result} for c in calls
            ]
        elif self.api == "responses":
            self.items += [
                {"type": "function_call_output", "call_id": c.id, "output": c.result} for c in calls
            ]
        else:
            results = [
                {
                    "type": "tool_result",
                    "tool_use_id": c.id,
                    "content": c.result,
                    "is_error": c.failed,
                }
                for c in calls
            ]
            self.items.append({"role": "user", "content": results})

    def request(self) -> Object:
        """Return the body of the next request, without the model and its settings."""
        body: Object = {"stream": True}
        if self.api == "chat":
            system = [{"role": "system", "content": self.system}] if self.system else []
            body["messages"] = [*system, *self.items]
        elif self.api == "responses":
            body |= {"input": self.items, "store": False}
            body |= {"instructions": self.system} if self.system else {}
        else:
            body["messages"] = [*self.items[:-1], _cached(self.items[-1])]
            body |= {"system": self.system} if self.system else {}
        return body | (
            {"tools": [self._declare(tool) for tool in self.tools]} if self.tools else {}
        )

    def _declare(self, tool: Tool) -> Object:
        named: Object = {"name": tool.name, "description": tool.description}
        if self.api == "messages":
            return named | {"input_schema": tool.schema}
        function = named | {"parameters": tool.schema}
        return {"type": "function", **({"function": function} if self.api == "chat" else function)}


def _cached(message: Object) -> Object:
    """Messages caches a prompt only when asked. That pays once the agent has begun to use tools."""
    if isinstance(message["content"], str):
        return message
    *blocks, last = message["content"]
    return message | {"content": [*blocks, last | {"cache_control": {"type": "ephemeral"}}]}


def _can_return(item: Mapping[str, Any]) -> bool:
    """Reasoning that holds only a summary stands for something that the provider did not store."""
    return item.get("type") != "reasoning" or bool(
        item.get("encrypted_content") or item.get("content")
    )


def _returnable(item: Object) -> Object:
    """Servers refuse a conversation that holds a call whose arguments are not a JSON object."""
    if calls := mappings(item.get("tool_calls")):
        return item | {"tool_calls": [{**c, "function": _returnable(c["function"])} for c in calls]}
    if "arguments" not in item:
        return item
    arguments = item["arguments"]
    if isinstance(arguments, dict):
        return item | {"arguments": json.dumps(arguments)}
    return item if isinstance(parsed(str(arguments)), dict) else item | {"arguments": "{}"}
