"""The grade of one skill-creator run."""

from skilltax.core import Grade
from skilltax.importers.formats import files
from skilltax.traces.json_values import Json, count

_VERDICTS = dict.fromkeys(("true", "pass", "passed", "yes", "1"), True) | dict.fromkeys(
    ("false", "fail", "failed", "no", "0"), False
)


def grade_of(summary: Json, checks: list[Json], listed: int = 0) -> tuple[Grade | None, str]:
    """The grade and any warning. `listed` is how many expectations the eval itself has.

    A model writes the summary, so the verdicts on the expectations outrank it. Expectations without
    a verdict leave the score unknown, and the result too unless another one failed.
    """
    verdicts = [_VERDICTS.get(str(check.get("passed")).lower()) for check in checks]
    met, unmet = verdicts.count(True), verdicts.count(False)
    passed, failed, total = (count(summary.get(key)) for key in ("passed", "failed", "total"))
    if total and passed is not None and passed <= total:
        stated = passed, total - passed if failed is None else min(failed, total - passed)
        itemised = any("passed" in check for check in checks) and total <= len(checks)
        if not itemised and stated[0] >= met and stated[1] >= unmet:
            met, unmet = stated
    elif not (met or unmet):
        return _from_rate(summary), ""
    asked = max(len(checks), listed, total or 0)
    if met + unmet < asked:
        said = f"Only {met + unmet} of {asked} expectations were graded."
        return (Grade(False, None, said) if unmet else None), said
    grade = Grade(not unmet, met / asked, f"{met} of {asked} expectations were met.")
    if total and passed is not None and (passed, total) != (met, asked):
        return grade, (
            f"The grading's summary says {passed} of {total}, but its expectations say {met} of "
            f"{asked}. The expectations count."
        )
    return grade, ""


def _from_rate(summary: Json) -> Grade | None:
    """skill-creator writes 0 of 0 for a run that was not graded."""
    rate = files.number(summary.get("pass_rate"))
    if rate is None or not 0 <= rate <= 1 or (count(summary.get("total")) == 0 and rate == 0):
        return None
    return Grade(rate == 1, rate)
