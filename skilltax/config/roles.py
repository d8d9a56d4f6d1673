"""What a judge or a builder takes over from the stack under test."""

from collections.abc import Collection, Mapping
from typing import Any

from skilltax.config.validate import MISSING, TARGET, target_class
from skilltax.core.events import say
from skilltax.harnesses.agent_cli import CliHarness
from skilltax.harnesses.api import ApiHarness
from skilltax.harnesses.command import CommandHarness
from skilltax.harnesses.model_harness import CONNECTION_KEYS, ModelHarness
from skilltax.proxy.login import VENDORS, same_server

Node = Mapping[str, Any]
"""The keys of one stack."""

_PRICE_KEYS = ("price", "prices")


def like_stack(stack: Node, own: Node, role: str) -> dict[str, Any]:
    """Return the stack under test in another role, with that role's `own` keys on top."""
    node = dict(stack) | {"name": None}
    if own.get("endpoint") not in (None, stack.get("endpoint")):  # its key is not for that server
        node |= {key: None for key in CONNECTION_KEYS if key in node}
    if own.get("model") not in (None, stack.get("model")) and "price" in node:
        node["price"] = None
    return _for_role(node | dict(own), role, given=own)


def default_judge(stack: Node, own: Node, role: str) -> dict[str, Any] | None:
    """Return the judge of a sweep that names none, or None if its stack reaches no model."""
    kind = target_class("stack", stack)
    if not issubclass(kind, ModelHarness):
        return None
    if not issubclass(kind, CommandHarness):
        return like_stack(stack, own, role)
    if not (stack.get("endpoint") and stack.get("model")):
        return None
    # The user's own program is no judge, but the model behind it can be.
    keys = ("model", "concurrency", *CONNECTION_KEYS, *_PRICE_KEYS)
    plain = {key: stack[key] for key in keys if key in stack} | {"api": stack.get("api") or "chat"}
    return like_stack(plain | {TARGET: "skilltax.harnesses.api.ApiHarness"}, own, role)


def on_stacks_server(stack: Node, own: Node, role: str, given: Collection[str]) -> dict[str, Any]:
    """Return a role that was chosen by name, on the stack's server unless it has its own.

    `given` are the role's keys that the user set. An agent's CLI stays with its usual provider
    if the stack is at its own.
    """
    node = _for_role(own, role, given)
    kind = target_class(role, own)
    if own.get("endpoint") or not issubclass(kind, CliHarness | ApiHarness):
        return node
    endpoint = _chosen_endpoint(stack)
    tested = target_class("stack", stack)
    if issubclass(kind, ApiHarness):
        endpoint = endpoint or getattr(tested, "provider_url", None)
        if endpoint and "api" not in given:
            node["api"] = stack.get("api") or getattr(tested, "api", None) or "chat"
    if not endpoint:
        return node
    inherited = [*CONNECTION_KEYS, "prices"]
    if "model" not in given and stack.get("model") not in (None, MISSING):
        inherited += ["model", "price"]
    if issubclass(kind, CliHarness):
        say(f"The {role} uses the stack's server. Set {role}.endpoint to use another.")
    node |= {key: stack[key] for key in inherited if key in stack and key not in given}
    return node | {"endpoint": endpoint}


def _chosen_endpoint(stack: Node) -> str | None:
    """The server that the user chose for the stack, by its key or by a provider's variable."""
    kind = target_class("stack", stack)
    if not issubclass(kind, ModelHarness):
        return None
    endpoint: str | None = stack.get("endpoint")
    key_env = getattr(kind, "provider_key_env", None)
    if issubclass(kind, ApiHarness):
        key_env = "ANTHROPIC_API_KEY" if stack.get("api") == "messages" else "OPENAI_API_KEY"
    endpoint = endpoint or next((v.gateway for v in VENDORS if v.key_env == key_env), None)
    usual = getattr(kind, "provider_url", None)
    at_home = usual and endpoint and same_server(endpoint, usual)
    return None if at_home or endpoint == MISSING else endpoint


def _for_role(node: Node, role: str, given: Collection[str]) -> dict[str, Any]:
    """The built-in agent answers a role's prompt with one plain request, where that is enough."""
    if not issubclass(target_class(role, node), ApiHarness):
        return dict(node)
    plain = {"tools": "for-files" if role == "judge" else False, "inline_files": False}
    return dict(node) | {key: value for key, value in plain.items() if key not in given}
