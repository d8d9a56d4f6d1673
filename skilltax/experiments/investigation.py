"""Confirm, then blame, saying first what each may cost, and keep the findings in the study."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from skilltax.core.events import say
from skilltax.core.wording import count, number
from skilltax.engine.session import RunnableComparison, Session
from skilltax.experiments import blame, confirm, prune
from skilltax.experiments.changes import Changes
from skilltax.study.findings import Direction, Finding, read_findings, write_findings

_UNTESTED: dict[Direction, str] = {"regression": "suspect", "gain": "apparent gain"}


class Investigation:
    """On the comparisons of one benchmark."""

    def __init__(self, session: Session, cases: Sequence[RunnableComparison]) -> None:
        self._session, self._cases = session, cases
        self._trials = confirm.swept(session.study)

    def estimate(self, directions: Collection[Direction]) -> tuple[list[confirm.Suspect], int, int]:
        """The suspects, and the fewest and the most trials still to run for them."""
        suspects = confirm.screen(self._cases, self._trials, directions)
        study = self._session.study
        earlier = read_findings(study.folder, study.manifest)
        first = confirm.trials_for(suspects, confirm.FIRST_PAIRS)
        rest = confirm.trials_for(
            confirm.undecided(suspects, self._trials, earlier), confirm.MOST_PAIRS
        )
        every = list({trial.key: trial for trial in (*first, *rest)}.values())
        least, most = (len(self._session.backlog(trials).to_run) for trials in (first, every))
        found = Counter(suspect.direction for suspect in suspects)
        about = " and ".join(count(found[way], _UNTESTED[way]) for way in directions if found[way])
        if most:
            span = f"{least:,} to" if least else "up to"
            cost = self._cost(least or most, most)
            say(f"Confirming {about} takes {span} {count(most, 'more trial')}{cost}.")
        elif suspects:
            say(f"Confirming {about} takes no more trials: all are stored.")
        return suspects, least, most

    def estimate_search(self, suspects: Sequence[confirm.Suspect], skills: int | None) -> int:
        """About how many trials blaming takes, should all prove real that still may."""
        study = self._session.study
        settled = {
            (f.names, f.task, f.direction)
            for f in read_findings(study.folder, study.manifest)
            if f.verdict == "unconfirmed" or (f.cause and f.cause.status != "incomplete")
        }
        left = [s for s in suspects if (s.case.names, s.task, s.direction) not in settled]
        about = round(sum(_search_trials(s.case, skills) for s in left))
        if about:
            say(
                f"Searching for the causes of up to {count(len(left), left[0].direction)} usually "
                f"takes about {about:,} trials{self._cost(about, about)}."
            )
        return about

    def estimate_measuring(self) -> int:
        most = prune.most_trials(self._cases)
        say(
            f"If a skill is removed, measuring the result takes up to {count(most, 'trial')}"
            f"{self._cost(most, most)}, less any that are stored."
        )
        return most

    def confirm(self, directions: Collection[Direction]) -> list[Finding]:
        suspects, *_ = self.estimate(directions)
        study = self._session.study
        stored = {
            (f.names, f.task, f.direction): f for f in read_findings(study.folder, study.manifest)
        }
        findings = confirm.confirm(self._session, suspects, self._trials, stored.values())
        for index, finding in enumerate(findings):
            earlier = stored.get((finding.names, finding.task, finding.direction))
            if earlier and finding.verdict == "incomplete":  # a small budget undoes nothing
                findings[index] = earlier
            elif earlier and finding.verdict == "confirmed":
                findings[index] = finding.model_copy(update={"cause": earlier.cause})
        names = {case.names for case in self._cases}
        others = [
            f for f in stored.values() if f.names not in names or f.direction not in directions
        ]
        write_findings(study.folder, [*others, *findings])
        return findings

    def blame(
        self, findings: Sequence[Finding], among: Collection[str] | None = None
    ) -> list[Finding]:
        """The confirmed findings, with their causes."""
        blamed = []
        for case in self._cases:
            for direction in ("regression", "gain"):
                own = [
                    f
                    for f in findings
                    if (f.names, f.direction, f.verdict) == (case.names, direction, "confirmed")
                ]
                if own:
                    self._announce(case, own, among)
                    blamed += blame.blame(self._session, case, own, self._trials, among)
        study, latest = self._session.study, {(f.names, f.task): f for f in blamed}
        stored = read_findings(study.folder, study.manifest)
        write_findings(
            study.folder, [max(latest.get((f.names, f.task), f), f, key=_depth) for f in stored]
        )
        return blamed

    def _announce(
        self, case: RunnableComparison, findings: Sequence[Finding], among: Collection[str] | None
    ) -> None:
        findings = [finding for finding in findings if not _searched(finding, among)]
        skills = len(Changes(case.control, case.treatment).names if among is None else among)
        if not (about := round(len(findings) * _search_trials(case, skills))):
            return
        say(
            f"Searching {count(skills, 'skill')} of the arm {case.treatment.name} for the cause of "
            f"{count(len(findings), findings[0].direction)} usually takes about {about:,} "
            f"trials{self._cost(about, about)}, less any that are stored."
        )

    def _cost(self, least: int, most: int) -> str:
        trials = self._trials.filter(
            pl.col("benchmark").is_in([case.benchmark for case in self._cases])
        )
        for column, unit, digits in (("cost_usd", "USD", 2), ("tokens", "tokens", 0)):
            if mean := trials.select(pl.col(column).mean()).item():
                amounts = dict.fromkeys(number(mean * n, digits) for n in (least, most))
                return f", about {' to '.join(amounts)} {unit}"
        return ", at a cost that is unknown"


def _search_trials(case: RunnableComparison, skills: int | None) -> float:
    """The usual cost of blaming one task among this many skills, or among all."""
    if case.treatment.exposure == "placebo":  # whose cause takes no trial
        return 0
    if skills is None:
        skills = len(Changes(case.control, case.treatment).names)
    probes = 3 + 1.5 * math.log2(max(skills, 1))
    return 4 * probes + 2 * confirm.MOST_PAIRS


def _searched(finding: Finding, among: Collection[str] | None) -> bool:
    """Whether this very search has run to its end before, so that its trials are stored."""
    cause, scope = finding.cause, None if among is None else sorted(among)
    return cause is not None and cause.status != "incomplete" and cause.among == scope


def _depth(finding: Finding) -> int:
    """A search that was cut short or narrowed never replaces a fuller one."""
    if finding.cause is None:
        return 0
    return 1 if finding.cause.status == "incomplete" else 2 if finding.cause.among else 3
