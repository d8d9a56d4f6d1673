"""Grade a reply to an OfficeQA question twice."""

from dataclasses import dataclass
from typing import ClassVar

from skilltax.graders.officeqa.careful import answer_in, careful
from skilltax.graders.officeqa.official import direct_answer, official
from skilltax.graders.presentation import shown, without_courtesies
from skilltax.reading.text import quoted
from skilltax.records import Aids, Grade, Outcome, Task


@dataclass(frozen=True)
class OfficeQaGrader:
    verdicts: ClassVar[tuple[str, str]] = ("official", "careful")
    reply_only: ClassVar[bool] = True

    @property
    def version(self) -> str:
        return "2"

    def grade(self, task: Task, outcome: Outcome, aids: Aids | None = None) -> Grade:
        spec = task.rubric.spec
        return grade_answer(spec["answer"], outcome.reply, spec.get("tolerance") or 0, task.prompt)


def grade_answer(truth: str, reply: str, tolerance: float = 0.0, question: str = "") -> Grade:
    raw = official(truth, reply, tolerance)
    seen = without_courtesies(shown(reply, truth))
    passed, kind = careful(truth, seen, tolerance, question)
    plainly = direct_answer(reply) and answer_in(seen) == answer_in(reply)
    artifact = None if raw == passed else kind if plainly else "format"
    read = answer_in(seen)
    within = f" within {tolerance * 100:g}%" if tolerance else ""
    detail = f"read {quoted(read) if read else 'nothing'}, expected {quoted(truth)}{within}"
    return Grade(passed, float(passed), detail, raw=raw, artifact=artifact)
