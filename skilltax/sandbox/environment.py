"""Which of the user's variables an agent may inherit, and keeping secrets out of what it leaves."""

import json
import os
import re
from collections.abc import Iterator, Mapping

REDACTED = "[redacted"
"""How the mark that stands for a secret begins."""

_SECRET_NAME = re.compile(
    r"KEYS?([_-]|$)|TOKEN(?!S|IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|AUTH(?!OR(?!IZ))|WEBHOOK"
    r"|(^|_)(PASS|PAT|DSN|JWT|BEARER|SESSION)(_|$)|_PWD$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"(?<![\w/.-])(sk[-_]|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|xai-|gsk_|npm_|AIza)[\w-]{12}"
    r"|\b(AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8}|PRIVATE KEY-----|\bBearer \S{8}"
    r"|://[^/\s@]+@|(?i:(key|token|secret|password)=\S{6})"
)
_NOT_THE_AGENTS = re.compile(
    r"(HOME|PWD|OLDPWD|TMPDIR|_|XDG_\w+_HOME|_*RAY_.*|SKILLTAX_(SKILLS|SEED|TRACE|RUN))$"
)
_SHORTEST_SECRET = 6
"""Replacing a shorter value would damage replies that hold it by chance."""


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


def inheritable(environment: Mapping[str, str]) -> dict[str, str]:
    """Without secrets, Ray's variables, and those that the box sets for itself."""
    return {
        name: value
        for name, value in environment.items()
        if not is_secret(name, value) and not _NOT_THE_AGENTS.match(name)
    }


def redact(data: bytes, variables: Mapping[str, str]) -> bytes:
    """Replace the values of the secret variables, whether plain or escaped as in JSON."""
    for name, value in sorted(variables.items(), key=lambda item: -len(item[1])):
        secret = value.strip()
        if len(secret) >= _SHORTEST_SECRET and is_secret(name, secret):
            escaped = json.dumps(secret)[1:-1]
            for form in (escaped.replace("/", r"\/"), escaped, secret):
                data = data.replace(os.fsencode(form), f"{REDACTED} {name}]".encode())
    return data


def secrets_in(config: object, holder: str = "") -> Iterator[tuple[str, str]]:
    """Yield the name and value of each header or variable of a config that holds a secret."""
    if isinstance(config, Mapping):
        for name, value in config.items():
            if isinstance(value, str) and holder.endswith(("headers", "env", "variables")):
                word = (value.split() or [""])[-1]  # without a scheme such as "Bearer"
                if is_secret(str(name), value) and not word.startswith(("$", "{")):
                    yield str(name), word
            else:
                yield from secrets_in(value, str(name))
