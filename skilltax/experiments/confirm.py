"""Tell real flips from chance: screen the sweep, then test the suspects on fresh trials only."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from skilltax.engine.procedures import Procedure, TrialResult, together
from skilltax.engine.session import RunnableComparison, Session
from skilltax.engine.trials import Trial
from skilltax.stats.fisher import Passes, one_sided_p
from skilltax.stats.multiplicity import adjust
from skilltax.stats.pairs import complete, pair_tasks
from skilltax.study.findings import Direction, Finding
from skilltax.study.store import Study
from skilltax.study.task_annotations import content_of

STREAM = "confirm"
FIRST_PAIRS, MOST_PAIRS = 3, 8
FALSE_SHARE = 0.1
"""The level of Benjamini-Hochberg, over one comparison's suspects in one direction."""

LOOKS = (FIRST_PAIRS, 6, MOST_PAIRS)


@dataclass
class Suspect:
    case: RunnableComparison
    task: str
    direction: Direction
    control: list[TrialResult] = field(default_factory=list)
    treatment: list[TrialResult] = field(default_factory=list)
    dropped: bool = False
    settled: bool = False
    """It needs no more trials."""

    @property
    def sides(self) -> tuple[Passes, Passes]:
        """The arm that the sweep had ahead, and then the other."""
        control, treatment = passes_in(self.control), passes_in(self.treatment)
        return (control, treatment) if self.direction == "regression" else (treatment, control)

    @property
    def whole(self) -> bool:
        results = *self.control, *self.treatment
        return self.settled and all(result.passed is not None for result in results)

    def next_trials(self, pairs: int) -> list[Trial]:
        arms, seeds = (self.case.control, self.case.treatment), range(len(self.control), pairs)
        return self.case.trials(self.task, arms, seeds, STREAM)


def hopeless(ahead: Passes, behind: Passes, pairs: int) -> bool:
    """Whether a suspect is not worth its remaining pairs."""
    if pairs == FIRST_PAIRS:
        return ahead.share <= behind.share
    left = MOST_PAIRS - pairs
    best = (
        Passes(ahead.passes + left, ahead.trials + left),
        Passes(behind.passes, behind.trials + left),
    )
    return left > 0 and one_sided_p(*best) > FALSE_SHARE


def select_confirmed(ps: Sequence[float]) -> list[bool]:
    """Which of one comparison's suspects are confirmed."""
    return [p is not None and p <= FALSE_SHARE * (1 + 1e-9) for p in adjust(ps, "bh")]


def passes_in(results: Iterable[TrialResult]) -> Passes:
    known = [result.passed for result in results if result.passed is not None]
    return Passes(sum(known), len(known))


def swept(study: Study) -> pl.DataFrame:
    """The sweep's current trials, with their replies."""
    return study.current().join(study.trials.read(["reply"]).select("key", "reply"), on="key")


def trials_of(case: RunnableComparison, trials: pl.DataFrame) -> pl.DataFrame:
    arms = pl.col("arm").is_in([case.control.name, case.treatment.name])
    return trials.filter(
        arms, pl.col("seed").is_in(case.seeds), stack=case.stack.name, benchmark=case.benchmark
    )


def screen(
    cases: Sequence[RunnableComparison], trials: pl.DataFrame, directions: Collection[Direction]
) -> list[Suspect]:
    suspects = []
    for case in cases:
        pairs = complete(
            pair_tasks(trials_of(case, trials), case.control.name, case.treatment.name)
        )
        for task, control, treatment in pairs.select("task", "control", "treatment").iter_rows():
            direction: Direction = "regression" if control > treatment else "gain"
            if control != treatment and direction in directions:
                suspects.append(Suspect(case, task, direction))
    return suspects


def trials_for(suspects: Iterable[Suspect], pairs: int) -> list[Trial]:
    return [trial for suspect in suspects for trial in suspect.next_trials(pairs)]


def confirm(
    session: Session,
    suspects: Sequence[Suspect],
    trials: pl.DataFrame,
    earlier: Iterable[Finding] = (),
) -> list[Finding]:
    """`earlier` findings can show that a stack is not deterministic."""
    noisy = {f.names for f in earlier if _shows_noise(f)}

    def retest_comparison(own: Sequence[Suspect]) -> Procedure[None]:
        """The first look is joint, since it shows whether the stack repeats itself."""
        yield from together([_look(suspect, LOOKS[:1]) for suspect in own])
        if own[0].case.names in noisy or not _repeats_itself(own, trials):
            yield from together([_look(suspect, LOOKS[1:]) for suspect in own])
        for suspect in own:
            suspect.settled = True

    groups: dict[object, list[Suspect]] = {}
    for suspect in suspects:
        groups.setdefault(suspect.case.names, []).append(suspect)
    session.drive([retest_comparison(own) for own in groups.values()])
    return [finding for group in _grouped(suspects).values() for finding in _judged(session, group)]


def _look(suspect: Suspect, looks: Sequence[int]) -> Procedure[None]:
    for pairs in looks:
        if suspect.dropped:
            return
        results = yield suspect.next_trials(pairs)
        suspect.control += results[0::2]
        suspect.treatment += results[1::2]
        suspect.dropped = hopeless(*suspect.sides, pairs)
        suspect.settled = suspect.dropped or pairs == LOOKS[-1]


def undecided(
    suspects: Sequence[Suspect], trials: pl.DataFrame, earlier: Collection[Finding]
) -> list[Suspect]:
    """Those that may need trials beyond the stored ones. For the rest, `confirm` only rereads."""
    done = {(f.names, f.task, f.direction): f for f in earlier if f.verdict != "incomplete"}
    noisy = {f.names for f in earlier if _shows_noise(f)}
    noisy |= {s.case.names for s in suspects if (s.case.names, s.task, s.direction) not in done}
    cases = {s.case.names: s.case for s in suspects}
    noisy |= {names for names, case in cases.items() if _only_results(case, trials) is None}

    def decided(s: Suspect) -> bool:
        finding = done.get((s.case.names, s.task, s.direction))
        return finding is not None and (_shows_noise(finding) or finding.names not in noisy)

    return [suspect for suspect in suspects if not decided(suspect)]


def _shows_noise(finding: Finding) -> bool:
    return finding.verdict == "unconfirmed" or finding.control_trials > FIRST_PAIRS


def _grouped(suspects: Iterable[Suspect]) -> dict[tuple[str, ...], list[Suspect]]:
    groups: dict[tuple[str, ...], list[Suspect]] = {}
    for suspect in suspects:
        groups.setdefault((*suspect.case.names, suspect.direction), []).append(suspect)
    return groups


def _repeats_itself(suspects: Sequence[Suspect], trials: pl.DataFrame) -> bool:
    """Whether every repeat of a task and arm, in the sweep and since, had one reply and grade.

    Every suspect then stands at three passes to none, p = 0.05, and all are confirmed as they are.
    """
    case = suspects[0].case
    seen = _only_results(case, trials)
    return seen is not None and all(
        set(results) == {seen[suspect.task, arm.name]}
        for suspect in suspects
        for arm, results in ((case.control, suspect.control), (case.treatment, suspect.treatment))
    )


def _only_results(
    case: RunnableComparison, trials: pl.DataFrame
) -> dict[tuple[str, str], TrialResult] | None:
    """The sweep's one result of each task and arm. None if any repeat differed."""
    rows = (
        trials_of(case, trials)
        .drop_nulls("passed")
        .select("task", "arm", "passed", "reply")
        .unique()
    )
    seen = {
        (task, arm): TrialResult(passed, reply) for task, arm, passed, reply in rows.iter_rows()
    }
    return seen if len(seen) == rows.height else None


def _judged(session: Session, suspects: Sequence[Suspect]) -> Iterable[Finding]:
    ps = [1.0 if suspect.dropped else one_sided_p(*suspect.sides) for suspect in suspects]
    unfinished = bool(session.totals.stopped or session.totals.errors)
    for suspect, p, confirmed in zip(suspects, ps, select_confirmed(ps), strict=True):
        control, treatment = passes_in(suspect.control), passes_in(suspect.treatment)
        cut_short = not suspect.whole and (unfinished or not (control.trials and treatment.trials))
        stack, benchmark, *arms = names = suspect.case.names
        yield Finding(
            stack=stack,
            benchmark=benchmark,
            control=arms[0],
            treatment=arms[1],
            task=suspect.task,
            content=content_of(session.study.manifest, names, suspect.task) or "",
            direction=suspect.direction,
            verdict="incomplete" if cut_short else "confirmed" if confirmed else "unconfirmed",
            p=None if cut_short else p,
            control_passes=control.passes,
            control_trials=control.trials,
            treatment_passes=treatment.passes,
            treatment_trials=treatment.trials,
        )
