"""Call the real model server with the real key, until a whole reply arrives or patience ends."""

import json
import os
import random
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode, urlsplit

from skilltax.core import limits
from skilltax.core.faults import IN_STREAM, Fault, classify
from skilltax.core.wire import Api, Upstream
from skilltax.proxy.login import is_loopback
from skilltax.proxy.run_control import RunControl
from skilltax.traces.meter import Meter
from skilltax.traces.replies import ModelReply, read_reply

if TYPE_CHECKING:  # slow to import, and most commands call no model
    import httpx

STALL_SEC = 600.0
"""Silence that counts as a stall, as in OpenAI's SDK. Models think for minutes without a byte."""
FIRST_CONTACT_SEC = 15.0
"""Patience with a server that has never answered, whose address is probably wrong."""
_CONNECT_SEC = 10
_REPLY_SEC = 3600
_BACKOFF_SEC = (0.5, 30)
_BROKEN_REPLIES = 12
"""The most tries that begin a reply and lose it, since each may be billed."""

_NOT_FORWARDED = re.compile(
    r"host|connection|keep-alive|te|trailer|upgrade|expect|cookie|forwarded|accept-encoding"
    r"|content-(length|encoding)|transfer-encoding|.*(authorization|api-key|account-id)"
    r"|openai-(organization|project)|(proxy|x-forwarded|x-original|x-rewrite|x-http-method).*"
)
_RETURNED = re.compile(r"content-type|(x-)?request-id|(x-)?(anthropic|openai|codex|reasoning)-.*")
_PUBLIC = ("anthropic-beta", "anthropic-version", "openai-beta", "originator", "user-agent")
_MASKED_KEY = re.compile(rb"[\w-]{1,40}\*{4,}[\w-]*|\*{4,}[\w-]+")
_SHORTEST_KEY = 12
"""A shorter one is a placeholder such as `ollama`, which a model's reply may hold by chance."""
_PACKINGS = ("", "identity", "none", "gzip", "deflate")
"""httpx unpacks each piece whole. These grow a thousandfold at most, and others without bound."""
_EXTRA_CAS = ("REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")

_answered: set[str] = set()
"""The URLs of the servers that have answered this process."""


@dataclass(frozen=True)
class ProviderCall:
    api: Api
    path: str
    """Under the upstream's URL."""
    query: str
    headers: Mapping[str, str]
    body: bytes
    turn: bool
    """It asks the model for a reply, so a reply without its ending is broken."""


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, content: object, status: int = 200) -> "Reply":
        return cls(status, json.dumps(content).encode(), {"content-type": "application/json"})

    @classmethod
    def refusal(cls, status: int, message: str) -> "Reply":
        """In a shape that the clients of all three APIs read."""
        error = {"type": "invalid_request_error", "message": message}
        return cls.of({"type": "error", "error": error}, status)


@dataclass(frozen=True)
class Attempt:
    reply: Reply | None = None
    fault: Fault | None = None
    meter: Meter | None = None
    """Present when the server began a successful reply."""
    answer: ModelReply | None = None
    """Present when a turn got a whole reply."""
    flooded: bool = False
    """The reply passed the size limit. It is not asked for again, since each try may be billed."""


class Provider:
    """One trial's line to the model server. Nothing that it returns holds the key."""

    def __init__(self, upstream: Upstream, control: RunControl, patience_sec: float) -> None:
        self.name = urlsplit(upstream.url).netloc.rpartition("@")[2]
        self.trouble: Fault | None = None
        """The passing fault of the latest attempt, if it had one."""
        url, _, self._query = upstream.url.partition("?")
        self._url = url.rstrip("/")
        self._headers = {name.lower(): value.strip() for name, value in upstream.headers.items()}
        public = {*_PUBLIC, *upstream.public}
        secrets = (value for name, value in self._headers.items() if name not in public)
        self._secrets = sorted((s.split()[-1] for s in secrets if s), key=len, reverse=True)
        self._control = control
        self._patience_sec = patience_sec

    def call(
        self, call: ProviderCall, wanted: Callable[[], bool], bill: Callable[[Attempt], None]
    ) -> Attempt:
        """Try until a reply is whole, and return the last attempt.

        Retries end early once the reply is no longer `wanted`. `bill` is given every attempt.
        """
        if not all(value.isascii() and value.isprintable() for value in self._headers.values()):
            return Attempt(fault=Fault("key", "it holds a line break or a non-ASCII character"))
        backoff_sec, broken, since, doubted = _BACKOFF_SEC[0], 0, None, False
        while True:
            with self._control.calling():
                began = time.monotonic()
                bill(attempt := self._attempt(call))
                fault = attempt.fault
                # An unknown error inside a reply is the request's own only if it comes again.
                if fault and fault.kind == "rejected" and attempt.meter and not doubted:
                    fault, doubted = replace(fault, kind="passing"), True
                    attempt = replace(attempt, fault=fault)
                self.trouble = fault if fault and fault.kind == "passing" else None
                if not fault or fault.kind != "passing":
                    return attempt
                since = since or time.monotonic()
                known = self._url in _answered
                patience_sec = min(self._patience_sec, float("inf") if known else FIRST_CONTACT_SEC)
                left_sec = since + min(patience_sec, fault.patience_sec) - time.monotonic()
                broken += attempt.meter is not None
                if left_sec <= 0 or broken == _BROKEN_REPLIES:
                    return attempt if known else Attempt(fault=replace(fault, kind="endpoint"))
                wait_sec = fault.retry_after_sec + backoff_sec * random.uniform(0.5, 1)
                self._control.sleep(min(wait_sec, left_sec))
                self._control.excuse(began)
            if self._control.stopped or not wanted():
                return Attempt()
            backoff_sec = min(2 * backoff_sec, _BACKOFF_SEC[1])

    def _attempt(self, call: ProviderCall) -> Attempt:
        import httpx

        try:
            client = _client(is_loopback(self._url))
        except (OSError, ValueError, ImportError) as error:
            evidence = f"unusable proxy or certificate settings: {type(error).__name__}"
            return Attempt(fault=Fault("endpoint", evidence))
        meter, body = None, bytearray()
        deadline = time.monotonic() + _REPLY_SEC
        query = urlencode(dict([*parse_qsl(call.query), *parse_qsl(self._query)]))
        try:
            with client.stream(
                "POST",
                self._url + call.path + (query and f"?{query}"),
                headers=self._signed(call.headers),
                content=call.body,
                timeout=httpx.Timeout(STALL_SEC, connect=_CONNECT_SEC),
            ) as response:
                _answered.add(self._url)
                meter = Meter(call.api) if response.is_success else None
                if (
                    packing := response.headers.get("content-encoding", "")
                ).lower() not in _PACKINGS:
                    evidence = self._scrubbed(f"a reply packed as {packing}, unasked")
                    return Attempt(fault=Fault("endpoint", evidence))
                for chunk in response.iter_bytes():
                    if len(body) + len(chunk) > limits.STREAM_BYTES:
                        return Attempt(meter=meter, flooded=True)
                    body += chunk
                    if meter:
                        meter.feed(chunk)
                    if self._control.stopped:
                        return Attempt(meter=meter)
                    if time.monotonic() > deadline:
                        raise httpx.ReadError("the reply does not end")
        except httpx.HTTPError as error:
            if not (meter and meter.finished):  # else it is whole, and paid for
                evidence = self._scrubbed(f"{type(error).__name__}: {error}")
                return Attempt(fault=Fault("passing", evidence), meter=meter)
        return self._judged(call, response, bytes(body), meter)

    def _judged(
        self, call: ProviderCall, response: "httpx.Response", body: bytes, meter: Meter | None
    ) -> Attempt:
        status, fault, answer = response.status_code, None, None
        if meter is None:
            error = self._scrubbed(body[: 64 * limits.KB].decode(errors="replace"))
            fault, body = classify(status, response.headers, error), error.encode()
        else:
            meter.close()
            _note_gateway_cost(meter, response.headers)
            if meter.error:
                fault = classify(IN_STREAM, response.headers, self._scrubbed(meter.error))
            elif call.turn and not meter.finished:
                page = "html" in response.headers.get("content-type", "")
                fault = Fault("endpoint", "a web page") if page else Fault("passing", "a cut reply")
            elif call.turn:
                # Read after redaction, since the built-in agent acts on it.
                events = json.loads(
                    self._redacted(json.dumps(meter.events).encode(), _SHORTEST_KEY)
                )
                answer = read_reply(call.api, events)
                if answer.stop == "refusal":
                    fault = Fault("refusal", "its reply was withheld or cut off")
                elif answer.empty and answer.stop == "done" and not meter.usage.output_tokens:
                    fault = Fault("passing", "an empty reply, as from a model that is starting")
        headers = {
            name: self._scrubbed(value)
            for name, value in response.headers.items()
            if _RETURNED.fullmatch(name) and value.isascii()
        }
        reply = Reply(status, self._redacted(body, _SHORTEST_KEY), headers)
        return Attempt(reply, fault, meter, answer)

    def _signed(self, sent: Mapping[str, str]) -> dict[str, str]:
        kept = {
            name: value
            for name, value in sent.items()
            if not _NOT_FORWARDED.fullmatch(name) and value.isascii() and value.isprintable()
        }
        headers = kept | self._headers | {"accept-encoding": "gzip, deflate"}
        betas = ",".join(source.get("anthropic-beta", "") for source in (kept, self._headers))
        if flags := dict.fromkeys(betas.replace(",", " ").split()):
            headers["anthropic-beta"] = ",".join(flags)
        return headers

    def _scrubbed(self, error: str) -> str:
        """An error without the key, even where the provider shows only its ends."""
        data = self._redacted(error.encode(errors="replace"), shortest=4)
        return _MASKED_KEY.sub(b"[redacted]", data).decode()

    def _redacted(self, data: bytes, shortest: int) -> bytes:
        for secret in self._secrets:
            if len(secret) >= shortest:
                for form in (secret, json.dumps(secret)[1:-1], secret.replace("/", r"\/")):
                    data = data.replace(form.encode(), b"[redacted]")
        return data


def _note_gateway_cost(meter: Meter, headers: Mapping[str, str]) -> None:
    """LiteLLM reports a cost in a header. It is 0 for a stream, whose cost is not yet known."""
    with suppress(KeyError, ValueError):
        if 0 < (cost := float(headers["x-litellm-response-cost"])) < float("inf"):
            meter.usage = replace(meter.usage, cost_usd=cost)


@cache
def _client(loopback: bool) -> "httpx.Client":
    """Shared by all trials. A client that is given a transport ignores HTTPS_PROXY."""
    import httpx

    verify = httpx.create_ssl_context()
    for bundle in filter(None, map(os.environ.get, _EXTRA_CAS)):
        with suppress(OSError):  # meant for other programs, so a stale one is no error
            verify.load_verify_locations(bundle)
    pool = httpx.Limits(max_connections=None, max_keepalive_connections=64)
    transport = httpx.HTTPTransport(verify=verify, limits=pool) if loopback else None
    return httpx.Client(verify=verify, limits=pool, transport=transport)
