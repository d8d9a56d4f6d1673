"""Which files a Python or JavaScript program reads and writes, as far as its text can tell."""

import re

from skilltax.behaviour.effects import Effects, is_file

_LITERAL = r"""[rbf]?["'`](?P<path>[^"'`\n]{1,300})["'`]"""
_ASSIGNED = re.compile(rf"\b(?P<name>\w{{1,60}}) ?= ?(?:(?:pathlib\.)?Path\()?{_LITERAL}")
_OPERAND = rf"(?:(?:pathlib\.)?Path\()?(?:{_LITERAL}|(?P<name>\w+))"
_CALL = re.compile(rf"\b(?P<verb>\w{{1,40}})\(\s*(?={_OPERAND}(?P<rest>[^\n]{{0,60}}))")
_METHOD = re.compile(r"\b(?P<name>\w{1,60})(?=(?P<rest>\.(?:read_|write_|open\()[^\n]{0,30}))")
_READS = re.compile(r"open|Path|File|.*Workbook|ExcelFile|(?:read|load|scan_|genfrom).*")
_WRITES = re.compile(r"(?:save|write|append)File.*|save.*|to_\w+|write_(?!text|bytes)\w+|.*Writer")
_WRITE_MODE = re.compile(r"""\)?(?:\s*,\s*|\.open\()(?:mode ?= ?)?["'][wax]|\)?\.write_""")
_IMPORT = re.compile(r"(?:^|;)[ \t]*(?:from|import) ([\w.]+)|require\(['\"]\./([\w./-]+)", re.M)
_ASSERTS = re.compile(r"(?:^|[;:])[ \t]*(?:console\.)?assert\b", re.M)


def code_effects(code: str) -> Effects:
    named = {found["name"]: found["path"] for found in _ASSIGNED.finditer(code)}
    effects = Effects()
    for found in (*_CALL.finditer(code), *_METHOD.finditer(code)):
        parts = found.groupdict()
        path, verb = parts.get("path") or named.get(parts["name"], ""), parts.get("verb", "open")
        if not is_file(path) or (verb == "Path" and not re.match(r"\)\.\w", parts["rest"])):
            continue
        if _WRITES.fullmatch(verb) or (_READS.fullmatch(verb) and _WRITE_MODE.match(parts["rest"])):
            effects.writes.append(path)
        elif _READS.fullmatch(verb):
            effects.reads.append(path)
    for module, script in _IMPORT.findall(code):
        effects.imports.append(script or module.replace(".", "/") + ".py")
    if _ASSERTS.search(code):
        effects.checks.append("assert")
    return effects
