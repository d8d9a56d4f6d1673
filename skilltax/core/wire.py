"""What passes between an agent and its model, in the same terms for every API."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from skilltax.core.trials import Step

Api = Literal["messages", "responses", "chat"]
"""Anthropic's Messages, OpenAI's Responses, and Chat Completions."""


@dataclass(frozen=True)
class ModelRequest:
    api: Api
    model: str
    steps: tuple[Step, ...]
    """The conversation so far: a step for each system or user text, and each of the model's
    turns with its tool calls and their results."""
    tools: Mapping[str, str]
    """Each tool's description, by name. A tool that the provider runs is named by its type."""
    body: Mapping[str, Any] = field(repr=False)

    @cached_property
    def text(self) -> str:
        """All that the model can read."""
        results = [call.result or "" for step in self.steps for call in step.tool_calls]
        return "\n".join([*(step.message for step in self.steps), *self.tools.values(), *results])


@dataclass(frozen=True)
class Upstream:
    """The real server, and the headers that hold the real key. It never enters a sandbox."""

    url: str
    """What `/messages`, `/responses` or `/chat/completions` is appended to, before any query."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    advice: str = ""
    """Where the key came from, for when it is refused."""
    public: frozenset[str] = frozenset()
    """The headers that hold no secret, in lower case. Other values are removed from replies."""
    subscription: bool = False
    """The login is a subscription's token, not a key."""
