"""Transcripts whose plainest field is not the real reply or the real count."""

import pytest

from skilltax.traces import claude_code, codex


def said(text, sent=50, written=9, stop=None, **more):
    usage = {"input_tokens": sent, "output_tokens": written}
    message = {"id": text, "content": text, "usage": usage, "stop_reason": stop}
    return {"type": "assistant", "message": message, **more}


def result(text, sent=50, **more):
    usage = {"input_tokens": sent, "output_tokens": 9}
    return {"type": "result", "subtype": "success", "result": text, "usage": usage, **more}


@pytest.mark.parametrize(
    "endings", [[result("")], [result("It is 7.", num_turns=1), result("", 0, num_turns=0)]]
)
def test_an_empty_result_keeps_the_reply(endings):
    run = claude_code.from_events([said("It is 7.", session_id="s"), *endings])
    assert (run.status, run.reply, run.trace.usage.output_tokens) == ("graded", "It is 7.", 9)


def test_a_notice_does_not_mend_a_failure():
    events = [result("API Error: 529 overloaded", is_error=True), result("", num_turns=0)]
    assert claude_code.from_events(events).fault == "passing"


@pytest.mark.parametrize(
    ("text", "sent", "status"),
    [
        ("[API Error: 401 no such key]", 0, "error"),
        ("Let me see.[API Error: 429 slow down]\nPlease wait.", 0, "error"),
        ("[API Error: 400 prompt is too long]", 50, "limit"),
        ("The log shows [API Error: 500], so retry.", 50, "graded"),
        ("API Error: 500 is what the log shows.", 50, "graded"),
    ],
)
def test_an_error_in_place_of_the_reply(text, sent, status):
    assert claude_code.from_events([said(text, sent), result(text, sent)]).status == status


@pytest.mark.parametrize(("written", "expected"), [(2, None), (130, 130)])
def test_a_stored_placeholder_is_no_count(written, expected):
    run = claude_code.from_events([said("Seven. " * 60, written=written, sessionId="s")])
    assert (run.trace.usage.input_tokens, run.trace.usage.output_tokens) == (50, expected)


@pytest.mark.parametrize(("metas", "expected"), [(1, (700, 70)), (2, (None, None))])
def test_a_fork_counts_its_own_tokens(metas, expected):
    def turn(total, last):
        info = {
            f"{key}_token_usage": {"input_tokens": n, "output_tokens": n // 10}
            for key, n in (("total", total), ("last", last))
        }
        yield {"type": "response_item", "payload": {"type": "message", "role": "assistant"}}
        yield {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    heads = [{"id": "b", "forked_from_id": "a"}, {"id": "a"}][:metas]
    events = [{"type": "session_meta", "payload": head} for head in heads]
    usage = codex.from_events([*events, *turn(8300, 300), *turn(8700, 400)]).trace.usage
    assert (usage.input_tokens, usage.output_tokens) == expected
