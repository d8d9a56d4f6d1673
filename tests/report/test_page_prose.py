"""Backticks and keys, as the page shows them."""

import pytest

from skilltax.behaviour.mechanisms.labels import ADVICE
from skilltax.views.blocks import Facts, Table
from skilltax.views.page.prose import keys_in_words, prose


@pytest.mark.parametrize(
    ("text", "html"),
    [
        (
            "Run `confirm`, (`diff` <b>).",
            "Run <code>confirm</code>, (<code>diff</code> &lt;b&gt;).",
        ),
        ("`skilltax diff STUDY --full` does", "<code>skilltax diff STUDY --full</code> does"),
        ("It broke a|b`c` and `<i>`.", "It broke a|b`c` and `&lt;i&gt;`."),
        ("a\u202e `b`", "a\\u202e <code>b</code>"),
    ],
)
def test_commands_become_code_and_the_rest_stays_text(text, html):
    assert prose(text) == html


def test_no_advice_keeps_a_backtick():
    assert "`" not in prose(" ".join(ADVICE.values()))


def test_only_a_rows_key_is_put_in_words():
    rows, shown = [("body_engaged", "a_b")], [("body engaged", "a_b")]
    assert list(keys_in_words([Table(["x"], rows), Facts(rows)])) == [
        Table(["x"], shown),
        Facts(shown),
    ]
