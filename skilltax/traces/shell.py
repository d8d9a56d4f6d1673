"""Which files a shell command prints, as far as its text can tell. Nothing is run."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

PRINTERS = {"cat", "tac", "nl", "head", "tail", "sed", "awk", "less", "more", "bat", "get-content"}
_FILTERS = PRINTERS | {"tee", "cut", "tr", "fold", "fmt", "expand"}
_TAKE_PATHS = PRINTERS | {"cd", "pushd"}
SHELLS = {"sh", "bash", "zsh", "dash"}
_PREFIXES = {"do", "then", "else", "if", "{", "sudo", "env", "time", "command", "export", "timeout"}
_SILENT = {"", "cd", "set", "true", "test", "[", "fi"}
_INTERPRETER = re.compile(r"python[\d.]*|node|uv")
_TOKEN = re.compile(
    r"""\d?>&\d|&>|\d?>>?|<<?-?|&&|\|\||[;&|()\n]|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)""", re.DOTALL)
HEREDOC = re.compile(
    r"""<<-? ?['"]?(\w++)['"]?([^\n]{0,500}+)\n(.*?)(?:^[ \t]*\1$|\Z)""", re.S | re.M
)
_OPENED = re.compile(
    r"""(?:open|Path|readFileSync)\((?:[\w.]+\()?r?['"]([^'"\n]+)['"]\)*(?:\s*,\s*['"]([wax]))?"""
)
_PRINTS_TEXT = re.compile(r"(?:print|log|stdout\.write)\((?!len\()")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_PATTERN = re.compile(r"[*?$\[{]|^~")
_LAST_LINE = re.compile(r"^head .*?(?:-n ?|-|--lines=)(\d{1,9})\b|^sed .*?\b1,(\d{1,9})p")
DEEPEST = 4
_LONGEST = 4096


class Printed(NamedTuple):
    path: str
    """It may hold a glob or a variable."""
    lines: int | None = None
    """How many lines from its top, when the command says."""
    alone: bool = True
    """No other kind of command ran beside it, so any output is from the files."""


@dataclass
class ShellState:
    """What one command leaves to the next."""

    cwd: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    quoted: set[str] = field(default_factory=set)
    """Names that only look like patterns: quotes kept the shell from expanding them."""

    def expands(self, name: str) -> bool:
        """Whether a part of a path stands for others, as a glob or a variable does."""
        return bool(_PATTERN.search(name)) and name not in self.quoted

    def printed(self, script: str, depth: int = 0) -> list[Printed]:
        script = HEREDOC.sub(_inline, script.replace("\\\n", " "))
        found, alone = [], True
        for pipeline in pipelines(script):
            stages = [self._words(stage) for stage in pipeline]
            files = self._stage(stages[0], depth)
            for stage in stages[1:]:
                if program_of(stage) not in _FILTERS:
                    files = []
                elif lines := _lines(stage):
                    files = [Printed(file.path, lines) for file in files]
                files += self._stage(stage, depth)
            if not {">", ">>", "1>", "&>"} & set(pipeline[-1]):
                found += files
            alone &= bool(files) or program_of(stages[0]) in _SILENT
        return found if alone else [file._replace(alone=False) for file in found]

    def _words(self, tokens: list[str]) -> list[str]:
        """A command's words, unquoted, from its program on."""
        words: list[str] = []
        for token in tokens:
            word = _QUOTED.sub(_unquote, token)
            if not token.startswith("'") and len(word) < _LONGEST:
                word = _VARIABLE.sub(lambda named: self.variables.get(named[1], named[0]), word)
                word = word[: 2 * _LONGEST]
            if _PATTERN.search(word) and program_of(words) in _TAKE_PATHS and _is_literal(token):
                self.quoted.update(word.split("/"))
            name, assigned, value = word.partition("=")
            if not words and assigned and name.isidentifier():
                self.variables[name] = value[:_LONGEST]
            elif words or not (word in _PREFIXES or word.isdigit()):
                words.append(word)
        return words

    def _stage(self, words: list[str], depth: int) -> list[Printed]:
        program, operands = program_of(words), words[1:]
        if program in ("cd", "pushd") and operands:
            self.cwd = self.path(operands[-1])[-_LONGEST:]
        elif program in SHELLS and operands and depth < DEEPEST:
            return self.printed(operands[-1], depth + 1)
        elif _INTERPRETER.fullmatch(program) and _PRINTS_TEXT.search(code := " ".join(operands)):
            return [Printed(self.path(path)) for path, mode in _OPENED.findall(code) if not mode]
        elif program in PRINTERS and not (program == "sed" and "-i" in operands):
            lines = _lines(words)
            return [Printed(self.path(word), lines) for word in operands]
        elif program in ("find", "xargs"):
            for index, word in enumerate(operands):
                if word in PRINTERS:
                    return [Printed("*", _lines(operands[index:]))]
        return []

    def path(self, word: str) -> str:
        return posixpath.normpath(posixpath.join(self.cwd, word))


def _inline(heredoc: re.Match[str]) -> str:
    """A here-document as one quoted operand, so that its lines are not taken for commands."""
    return " '" + heredoc[3].replace("'", '"') + f"' {heredoc[2]}"


def _unquote(quoted: re.Match[str]) -> str:
    return quoted[1] or quoted[3] or re.sub(r'\\(["\\$`])', r"\1", quoted[2] or "")


def _is_literal(token: str) -> bool:
    """Between double quotes, a variable is still expanded."""
    exposed = _QUOTED.sub(lambda q: "$" * ("$" in (q[2] or "").replace("\\$", "")), token)
    return not _PATTERN.search(exposed.removeprefix("~"))


def pipelines(script: str) -> Iterator[list[list[str]]]:
    stages: list[list[str]] = [[]]
    for token in [*_TOKEN.findall(script), "\n"]:
        if token == "|":
            stages.append([])
        elif token in ("&&", "||", ";", "&", "(", ")", "\n"):
            yield stages
            stages = [[]]
        else:
            stages[-1].append(token)


def program_of(words: list[str]) -> str:
    return posixpath.basename(words[0]).lower() if words else ""


def _lines(words: list[str]) -> int | None:
    last = _LAST_LINE.match(" ".join([program_of(words), *words[1:]]))
    return int(last[1] or last[2]) if last else None
