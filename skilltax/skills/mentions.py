"""The paths that a page or a script spells out from its own folder or from its plugin's."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

PLUGIN_ROOT = "CLAUDE_PLUGIN_ROOT"

_STEPS = r"(?:[\w./*@+%-]|\\(?=\w|\.\.)|\$\{?\w+\}?|\{\w+\}|<[\w-]+>)"
UPWARD = re.compile(
    r"(?:(?<=\]\(<)(?:\./)?\.\./[^>\n]+(?=>)"
    rf"|(?:\$\{{?CLAUDE_SKILL_DIR\}}?/|(?<![\w./\\-])(?:\./)?)\.\.[/\\]{_STEPS}*)"
)
"""A path that starts by leaving its folder."""
_FROM_PLUGIN = re.compile(rf"{PLUGIN_ROOT}(?::-[^}}\n]*)?\}}?[\"']?(/{_STEPS}*)?")
_LINK = re.compile(r"\]\((?:<([^>\n:]+)>|([^\s():]+))")
_WORD = re.compile(r"[\w.@+-]+(?:/[\w.@+*-]+)+|[\w-]+\.\w+")
_VARYING = re.compile(r"\$\{?\w+\}?|\{\w+\}|<[\w-]+>|\*+")


def upward(text: str) -> set[str]:
    return {path_of(word) for word in UPWARD.findall(text)}


def relative(text: str) -> set[str]:
    """The targets of links, and every word that looks like a file."""
    return {path_of(word) for word in (*map("".join, _LINK.findall(text)), *_WORD.findall(text))}


def from_plugin(text: str) -> Iterator[str]:
    """Where the variable stands alone, as after `cd`, any path may start from it."""
    tails = {path_of(tail).strip("/") for tail in _FROM_PLUGIN.findall(text)}
    yield from tails - {""}
    if "" in tails:
        yield from (word for word in relative(text) if "/" in word)


def path_of(word: str) -> str:
    """With `*` for a part that varies, and without the punctuation of its sentence."""
    word = re.sub(r"^\$\{?CLAUDE_SKILL_DIR\}?/", "", unquote(word.partition("#")[0]))
    word = re.sub(r"(?<=\w)(?:\.+|\*\*\.*)$", "", word.replace("\\", "/"))
    return _VARYING.sub("*", word).replace("\0", "")
