"""Grade a reply against one expected answer. `docs/tasks.md` states the rules for users."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

from skilltax.graders.presentation import BOX, shown, typeset, unboxed, without_courtesies
from skilltax.reading.number import parse_expected, parse_number
from skilltax.reading.text import quoted
from skilltax.records import Aids, Grade, Outcome, Task

_WINDOW = 2000
"""How many characters at the end of a reply the rules for sentences look at."""

_TAG = re.compile(r"<(/?)final_answer>", re.IGNORECASE)
_WRAPPING = " \t\r\n\u00a0*_`\"'\u2018\u2019\u201c\u201d"
_STATED = re.compile(r"\banswer[*_]{0,2}(?: is\b[*_]{0,2}:?| ?[:=])", re.IGNORECASE)
_EXPLANATION = re.compile(
    r"\n[#*_ ]{0,9}(?:explanation|reasoning|working|calculation|steps)[*_]{0,2}(?::|\n)",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"\b(?:actually|wait|correction|mistake|wrong|incorrect|instead|however|but|or|maybe|guess"
    r"|answer)\b|\\boxed",
    re.IGNORECASE,
)
_VERB = re.compile(r" (?:is|are|was|were) ")
_DOUBT = re.compile(
    r"\b(?:no|not|never|neither|nor|none|cannot|unable|unknown|unsure|unclear|unlikely|doubt"
    r"|wrong|incorrect|false|except|but|instead|rather|unless|if|whether|or|either|otherwise"
    r"|alternative(?:ly)?|another|also|maybe|perhaps|possibl[ey]|might|may|could|guess|between"
    r"|than|least|most|over|under|above|below|up to)\b|n['\u2019]t\b|[?<>≤≥≠±]|!=|^\W*error:",
    re.IGNORECASE,
)
_OTHER_AMOUNT = re.compile(
    r"\b(?:minus|negative|half|twice|squared|zero|one|two|three|four|five|six|seven|eight|nine|ten"
    r"|(?:dozen|hundred|thousand|million|billion|trillion)s?|k|mn|bn)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AnswerGrader:
    reply_only: ClassVar[bool] = True

    @property
    def version(self) -> str:
        return "2"

    def grade(self, task: Task, outcome: Outcome, aids: Aids | None = None) -> Grade:
        expected: str = task.rubric.spec["answer"]
        tolerance: float | None = task.rubric.spec.get("tolerance")
        numeric = parse_expected(_bare(expected)) is not None
        read = _final_answer(shown(outcome.reply, expected)).strip()
        passed = _equal(read, expected, tolerance)
        if not passed:
            read = typeset(_unexplained(without_courtesies(read)))
            wanted = unboxed(typeset(expected))
            whole = unboxed(read)
            if _equal(whole, wanted, tolerance):
                read, passed = whole, True
            elif found := _in_box(read, numeric) or _within_prose(whole, numeric):
                read, passed = found, _equal(found, wanted, tolerance)
        within = f" within {tolerance * 100:g}%" if tolerance and numeric else ""
        detail = f"read {quoted(read) if read else 'nothing'}, expected {quoted(expected)}{within}"
        return Grade(passed, float(passed), detail)


def _final_answer(reply: str) -> str:
    """The last whole FINAL_ANSWER element, else what follows an unclosed one, else the reply."""
    start, span = None, None
    for tag in _TAG.finditer(reply):
        if not tag[1]:
            start = tag.end()
        elif start is not None:
            start, span = None, slice(start, tag.start())
    return reply[span or slice(start, None)]


def _unexplained(reply: str) -> str:
    """Without a headed explanation after a stated answer, unless it may take that answer back."""
    heading = _EXPLANATION.search(reply, 0, _WINDOW)
    if not heading or _RETRACTION.search(reply, heading.end()):
        return reply
    start = reply[: heading.start()].strip()
    return start if _STATED.search(start.rpartition("\n")[2]) else reply


def _bare(text: str) -> str:
    """Without outer space, quotes, emphasis and a final full stop, unless that is all it holds."""
    return text.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING) or text.strip()


def _equal(read: str, expected: str, tolerance: float | None) -> bool:
    read, expected = _bare(read), _bare(expected)
    if len(read) > 2 * len(expected) + _WINDOW:
        return False
    got, wanted = parse_number(read), parse_expected(expected)
    if got is None or wanted is None:
        choice = wanted is None and _folded(read) == _folded(f"({expected})")
        return choice or _folded(read) == _folded(expected)
    if got.unit and wanted.unit and got.unit != wanted.unit:
        return False
    return abs(got.value - wanted.value) <= Fraction(str(tolerance or 0)) * abs(wanted.value)


def _folded(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text.casefold()).replace("\u2019", "'").split()


def _in_box(reply: str, numeric: bool) -> str | None:
    """What the last line has in a LaTeX box, if nothing rivals, doubts or changes it."""
    end = reply[-_WINDOW:].strip()
    boxes = list(BOX.finditer(end))
    if len({_bare(box[1]) for box in boxes}) != 1:
        return None
    value, before, after = _bare(boxes[0][1]), end[: boxes[-1].start()], end[boxes[-1].end() :]
    lines = [line for line in unboxed(before).splitlines() if line.strip()]
    lead = re.split(r"[.!]\s", "\n".join(lines[-2:]) + before[-1:])[-1]
    if (
        _DOUBT.search(f"{lead} {after}")
        or _claims(lines) - {value}
        or re.search(r"(?:[-+*/^\u2212]|\d(?:,| and)?|minus|negative) ?$", before.rstrip("*"))
        or not re.fullmatch(r"(?: [^\W\d]+){0,3}[ .!*_%]*", after)
        or _OTHER_AMOUNT.search(after)
        or (not numeric and after.strip(" .!*_"))
    ):
        return None
    return (_only_number(value) if numeric else None) or value


def _within_prose(reply: str, numeric: bool) -> str | None:
    """The one value that a reply commits to. It is chosen without sight of the expected answer."""
    whole = len(reply) <= _WINDOW
    lines = reply[-_WINDOW:].splitlines()[0 if whole else 1 :]
    lines = [line.strip() for line in lines if line.strip(_WRAPPING)]
    if not lines:
        return None
    *earlier, last = lines
    last = re.sub(r"^#{1,6} ", "", last)
    claims = _claims(earlier)
    if stated := _STATED.search(last):
        lead = re.split(r"[.!] ", last[: stated.start()])[-1]
        value = _bare(last[stated.end() :])
        if _DOUBT.search(lead) or claims - {value}:
            return None
        return (_only_number(value) if numeric else None) or value
    if numeric and whole and (number := _only_number(reply)):
        return number
    if earlier:
        bullet = last.startswith(("- ", "* ", "+ "))
        settled = _concludes(earlier[-1]) and not bullet and claims <= {_bare(last)}
        return _bare(last) if settled else None
    subject, *rest = _VERB.split(last, maxsplit=1)
    return _bare(rest[0]) if whole and rest and not numeric and not _DOUBT.search(subject) else None


def _claims(lines: list[str]) -> set[str]:
    """The answers that these lines state."""
    return {_bare(line[m.end() :]) for line in lines if (m := _STATED.search(line))} - {""}


def _concludes(line: str) -> bool:
    """Whether a line leads to an answer on the next, where it might have offered a rival to it."""
    line = line.rstrip("*_")
    working = " " in line and (line.endswith(".") or "=" in line)
    return (working or line.endswith(":")) and not _DOUBT.search(line)


def _only_number(text: str) -> str | None:
    """The number in a text that holds just one, with no word that doubts or changes it."""
    if _DOUBT.search(text) or _OTHER_AMOUNT.search(text):
        return None
    found = {
        _bare(word.rstrip(",;:!").lstrip("~≈"))
        for word in text.split()
        if any(c.isnumeric() for c in word)
    }
    return found.pop() if len(found) == 1 else None
