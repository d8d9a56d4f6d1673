"""Whose fault an error was. The bodies have the shapes that each provider documents or sent."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core.faults import IN_STREAM, classify, failure


def error(message="", **keys):
    return json.dumps({"error": {"message": message, **keys}})


GROQ = "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 8369"
ECHO = 'error parsing tool call: raw=\'{"say": "insufficient funds, invalid_api_key\', err=EOF'
WRAPPED = json.dumps({"error": {"code": "context_length_exceeded"}})

ERRORS = {
    "overflow": [
        (400, error("request (5031 tokens) exceeds the", type="exceed_context_size_error")),
        (400, error("prompt is too long: 201 tokens > 200 maximum")),
        (400, error("context window exceeds limit (2013)")),
        (400, error("This model's maximum prompt length is 131072")),
        (400, error("The prompt (40000) is longer than the maximum model length")),
        (400, error("Provider returned error", code=400, metadata={"raw": WRAPPED})),
        (413, "<html>413 Request Entity Too Large</html>"),
        (500, error("the input length exceeds the context length")),
        (IN_STREAM, json.dumps({"code": "context_length_exceeded"})),
    ],
    "refusal": [
        (400, error("Output blocked by content filtering policy")),
        (400, error("Filtered.", code="content_filter")),
        (403, error("Your input", code=403, metadata={"flagged_input": "insufficient funds"})),
        (403, error("Blocked.", code="misalignment_policy_violation")),
        (500, json.dumps({"base_resp": {"status_code": 1026, "status_msg": "new_sensitive"}})),
        *((IN_STREAM, json.dumps({"code": code})) for code in ("bio_policy", "cyber_policy")),
    ],
    "malformed": [
        (500, error(ECHO, type="api_error")),
        (500, error("Failed to parse tool call arguments as JSON: [json", type="server_error")),
        (400, error("Failed to call a function.", code="tool_use_failed")),
    ],
    "rejected": [
        (400, error("granite:latest does not support tools", type="invalid_request_error")),
        (403, ""),
        (422, json.dumps({"detail": [{"msg": "bad", "input": "insufficient funds"}]})),
        (500, error("image input is not supported - hint: mmproj", type="server_error")),
        *((IN_STREAM, json.dumps({"code": c})) for c in ("invalid_image", "some_new_code")),
    ],
    "passing": [
        (413, error(GROQ, code="rate_limit_exceeded")),
        (402, error("Credits.", metadata={"limit_source": "openrouter_in_flight_budget"})),
        (429, error("Slow down: the context window exceeds nothing")),
        (500, error("Context size has been exceeded.", type="server_error")),
        (503, error("Loading model", type="unavailable_error")),
        (IN_STREAM, json.dumps({"type": "overloaded_error"})),
        (IN_STREAM, json.dumps({"code": "server_error"})),
        (IN_STREAM, json.dumps({"code": 502, "message": "Provider disconnected"})),
    ],
    "quota": [
        (402, error("Insufficient credits", metadata={"limit_source": "openrouter_credits"})),
        (403, error("Over.", metadata={"limit_source": "openrouter_key_limit"})),
        (400, error("Your credit balance is too low")),
        (429, error("", code="insufficient_quota")),
    ],
    "key": [(401, ""), (400, json.dumps([{"error": {"message": "API key not valid."}}]))],
    "model": [
        (404, error("model 'x' not found", type="not_found_error")),
        (403, error("Project has no access", code="model_not_found")),
    ],
}


@pytest.mark.parametrize(
    ("kind", "status", "body"),
    [(kind, *case) for kind, cases in ERRORS.items() for case in cases],
)
def test_each_providers_error_has_its_kind(kind, status, body):
    fault = classify(status, {}, body)
    assert fault.kind == kind
    own = kind in ("overflow", "refusal", "malformed", "rejected")
    assert fault.outcome("host").status == ("limit" if own else "error")


def test_headers_can_say_to_wait():
    assert classify(402, {"retry-after": "1"}, "").kind == "passing"
    assert classify(400, {"x-should-retry": "true"}, "").kind == "passing"
    assert classify(429, {"retry-after": "86400"}, "").kind == "quota"
    assert classify(413, {}, error(GROQ)).patience_sec < 120


@pytest.mark.parametrize("words", ["maximum prompt length", "exceeds the available context size"])
def test_a_transcript_is_read_by_the_same_rule(words):
    assert failure(f"API Error: 400 {words}").status == "limit"
    assert failure(f"API Error: 413 {error(GROQ, code='rate_limit_exceeded')}").fault == "passing"


@given(st.sampled_from([408, 429, 500, 503]), st.text() | st.floats().map(str))
def test_any_retry_after_gives_a_usable_wait(status, value):
    assert classify(status, {"retry-after": value}, "busy").retry_after_sec >= 0


@given(st.text())
def test_what_the_model_wrote_cannot_change_the_kind(text):
    assert classify(500, {}, error(f"error parsing tool call: raw={text}")).kind == "malformed"


KEYS = st.sampled_from(["error", "code", "type", "message", "metadata", "raw", "detail"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.integers(200, 599), JSON)
def test_any_body_is_read(status, body):
    assert classify(status, {}, json.dumps(body)).outcome("host").status in ("limit", "error")
