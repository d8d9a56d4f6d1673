"""What a shell command reads, writes and checks, as far as its text can tell. Nothing is run."""

import posixpath
import re
import shlex
from contextlib import suppress

from skilltax.behaviour.code import code_effects
from skilltax.behaviour.effects import Effects, is_file
from skilltax.traces.shell import (
    DEEPEST,
    HEREDOC,
    PRINTERS,
    SHELLS,
    ShellState,
    pipelines,
    program_of,
)

_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|Rscript|tsx|ts-node", re.IGNORECASE)
_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pipenv) run|python[\d.]* -m|npx|uvx|bunx|xargs)(?: -\S+)* "
)
_PATTERN_FIRST = {"grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "jq", "yq"}
_VALUED = {"-A", "-B", "-C", "-m", "-F", "-v", "-g", "--glob", "--include"}
_LISTERS = {"ls", "find", "fd", "tree", "stat", "file", "du", "wc", "test", "[", "[["}
_CHANGERS = {"mkdir", "chmod", "chown", "rm", "rmdir", "ln"}
_NEUTRAL = {"echo", "printf", "which", "for", "export", "set", "pwd", "git", "type"}
_RUNNER = r"(?:npm|pnpm|yarn|bun|turbo|make|cargo|go|mvn|gradlew?|dotnet)(?: run| -\S+)*"
_CHECKS = {
    "test": re.compile(rf"(?:pytest|unittest|tox|jest|vitest|bats|rspec|{_RUNNER} test)\b"),
    "lint": re.compile(
        r"(?:ruff|flake8|pylint|mypy|pyright|eslint|tsc|shellcheck|\w+lint|py_compile|compileall"
        rf"|json\.tool|(?:ba)?sh -n|node (?:-c|--check)|{_RUNNER} (?:lint|check|vet|clippy))\b"
    ),
    "build": re.compile(rf"{_RUNNER} (?:build|compile)\b|make$"),
    "compare": re.compile(r"(?:diff|cmp) "),
}
_INSTALLS = re.compile(
    r"(?:uv )?(?:pip3?|npm|pnpm|yarn|apt|apt-get|uv) (?:-\S+ )*(?:install|add|ci)\b"
)
_GIT_CHANGES = re.compile(r"git (?:add|commit|checkout|apply|init|reset|restore|mv|rm|stash)\b")
_PATCHED = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ b/)(.+)", re.MULTILINE)
_TO_FILE = {">", ">>", "1>", "1>>", "&>"}
_WRAPPED = re.compile(r"[\w/]*sh -\w*c ['\"]")
_HELD = "\0"


def patch_effects(patch: str) -> Effects:
    added = re.findall(r"^\+(?!\+\+ )(.*)", patch, re.MULTILINE)
    paths = [path.strip() for path in _PATCHED.findall(patch)]
    return Effects(writes=paths, changes=True, content="\n".join(added))


class Commands(ShellState):
    """Follows a run's commands in order."""

    def effects(self, script: str, depth: int = 0) -> Effects:
        documents: dict[str, str] = {}
        if _WRAPPED.match(script):  # a here-document in it belongs to the inner shell
            with suppress(ValueError):
                _, _, script = shlex.split(script)

        def hold(heredoc: re.Match[str]) -> str:
            documents[name := f"{_HELD}{len(documents)}"] = heredoc[3]
            return f" {name} {heredoc[2]}"

        script = HEREDOC.sub(hold, script.replace("\\\n", " "))
        effects = Effects()
        for pipeline in pipelines(re.sub(r"(?m)^[ \t]*#.*", "", script)):
            for stage in pipeline:
                fed = "".join(documents.get(token, "") for token in stage)
                words = self._words([token for token in stage if token not in documents])
                words, redirected = _redirections(words)
                effects.add(redirected, self.path)
                if redirected.writes and program_of(words) in ("cat", "echo", "printf"):
                    effects.content += fed or " ".join(words[1:])
                if program_of(words) in SHELLS and depth < DEEPEST and (fed or _has_script(words)):
                    effects.add(self.effects(fed or words[-1], depth + 1))
                elif program_of(words) in ("cd", "pushd"):
                    self._stage(words, depth)
                elif words:
                    effects.add(_command(words, fed), self.path)
        return effects


def _has_script(words: list[str]) -> bool:
    return any(re.fullmatch(r"-\w*c", word) for word in words[1:-1])


def _redirections(tokens: list[str]) -> tuple[list[str], Effects]:
    words, effects, rest = [], Effects(), iter(tokens)
    for token in rest:
        if token in _TO_FILE or token in ("<", "2>", "2>>"):
            path = next(rest, "")
            if path and not path.startswith(("/dev/", "2>", "$")) and token[0] != "2":
                (effects.reads if token == "<" else effects.writes).append(path)
        elif not re.fullmatch(r"\d?>&\d", token):
            words.append(token)
    return words, effects


def _command(words: list[str], fed: str) -> Effects:
    for _ in range(DEEPEST):
        if not (launcher := _LAUNCHER.match(" ".join([program_of(words), *words[1:]]))):
            break
        words = words[launcher[0].count(" ") :]
    program, rest = program_of(words), words[1:]
    line = " ".join([program, *rest])
    operands = [word for word in rest if word and not word.startswith("-")]
    files = [word for word in operands if is_file(word)]
    if {"--version", "--help"} & set(rest) and not files and "/" not in "".join(words[:1]):
        return Effects()
    if checks := [kind for kind, pattern in _CHECKS.items() if pattern.match(line)]:
        return Effects(reads=files, checks=checks)
    if program in ("apply_patch", "applypatch", "patch"):
        return patch_effects(fed or "\n".join(rest))
    if _INTERPRETER.fullmatch(program) or program in SHELLS:
        if program == "perl" and _in_place(rest):
            return Effects(writes=files[-1:])
        flag = next((n for n, word in enumerate(rest[:-1]) if word in ("-c", "-e", "-p")), None)
        if fed or (flag is not None and not any(map(is_file, rest[:flag]))):
            return code_effects(fed or rest[(flag or 0) + 1])
        return _started(operands)
    if program in _PATTERN_FIRST:
        paths = _after_pattern(program, rest)
        if program == "sed" and _in_place(rest):
            return Effects(writes=paths)
        return Effects(reads=[p for p in paths if is_file(p)], lists=paths)
    if program in ("tee", "touch"):
        return Effects(writes=[p for p in operands if not p.startswith("/dev/")], content=fed)
    if program in ("cp", "mv") and len(operands) > 1:
        *sources, target = operands
        into = target.endswith(("/", ".")) or (is_file(sources[0]) and not is_file(target))
        copies = [posixpath.join(target, posixpath.basename(path)) for path in sources]
        return Effects(reads=sources, writes=copies if into else [target])
    if program in _CHANGERS or _INSTALLS.match(line) or _GIT_CHANGES.match(line):
        return Effects(changes=True, lists=operands if program in _CHANGERS else [])
    if program in _LISTERS:
        operands = [word for word in operands if not word.isdigit()]
        return Effects(lists=operands or ["."] * (program in ("ls", "tree")))
    if re.match(r"git (?:diff|status)\b", line):
        return Effects(lists=["."])
    if program in PRINTERS:
        return Effects(reads=[p for p in operands if not re.fullmatch(r"\+?\d+|.*\$.*", p)])
    if program in ("source", "."):
        return Effects(imports=operands[:1])
    if program in _NEUTRAL or not words:
        return Effects()
    if "/" in words[0] and not words[0].startswith(("/usr/", "/bin/")):
        return _started([words[0], *operands])
    return Effects(reads=files)


def _started(operands: list[str]) -> Effects:
    return Effects(runs=operands[:1], reads=[word for word in operands[1:] if is_file(word)])


def _in_place(words: list[str]) -> bool:
    return any(re.match(r"-[a-zE]?i|--in-place", word) for word in words)


def _after_pattern(program: str, words: list[str]) -> list[str]:
    valued = _VALUED - (set() if program == "awk" else {"-F", "-v"})
    pairs = zip(["", *words], words, strict=False)
    plain = [(flag, word) for flag, word in pairs if flag not in valued and word[:1] not in "-"]
    paths = [word for flag, word in plain if flag != "-e"]
    return paths if len(paths) < len(plain) else paths[1:]
