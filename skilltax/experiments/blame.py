"""Find the smallest set of skills behind a confirmed flip, and check it on fresh trials."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from skilltax.core import Arm
from skilltax.engine.procedures import Procedure, TrialResult
from skilltax.engine.session import RunnableComparison, Session
from skilltax.experiments.changes import Changes
from skilltax.experiments.confirm import FIRST_PAIRS, MOST_PAIRS, passes_in, trials_of
from skilltax.stats.fisher import one_sided_p
from skilltax.study.findings import Cause, Channel, Finding

STREAM = "blame"
CHECK_STREAM = "blame-check"
"""Apart from the probes, whose results chose what is checked."""
MOST_PROBES = 60
"""For one task. A search that needs more is chasing noise."""

_LEAD = 3
_MOST_PER_PROBE = 15
_MOST_SETS = 3
_AGAIN = 100
"""The first seed of a probe that is repeated."""
_ALPHA = 0.05


def blame(
    session: Session,
    case: RunnableComparison,
    findings: Sequence[Finding],
    trials: pl.DataFrame,
    among: Collection[str] | None = None,
) -> list[Finding]:
    """The findings with their causes. With `among`, only those changes are under suspicion.

    Tasks go in doubling waves, and each wave first tries the skills that earlier ones named.
    """
    changes = Changes(case.control, case.treatment)
    treated = trials_of(case, trials).filter(arm=case.treatment.name)
    done: list[Finding] = []
    while len(done) < len(findings):
        wave = findings[len(done) : 2 * len(done) + 1]
        known = {name for finding in done if finding.cause for name in finding.cause.culprits}
        searches = []
        for finding in wave:
            read = treated.filter(task=finding.task)["bodies_read"].explode().drop_nulls()
            search = _Search(case, changes, finding)
            searches.append(search.cause(among, [known, changes.named(read)]))
        causes = session.drive(searches)
        for finding, found in zip(wave, causes, strict=True):
            scope = {"among": None if among is None else sorted(among)}
            cause = (found or Cause(status="incomplete")).model_copy(update=scope)
            done.append(finding.model_copy(update={"cause": cause}))
    return done


class _GaveUp(Exception):
    pass


@dataclass
class _Search:
    case: RunnableComparison
    changes: Changes
    finding: Finding
    probes: int = 0

    def cause(
        self, among: Collection[str] | None, hunches: Sequence[Collection[str]]
    ) -> Procedure[Cause]:
        if self.case.treatment.exposure == "placebo":
            return Cause(status="resolved", channel="bulk", p=self.finding.p)
        try:
            return (yield from self._cause(among, hunches))
        except _GaveUp:
            return Cause(status="unresolved")

    def _cause(
        self, among: Collection[str] | None, hunches: Sequence[Collection[str]]
    ) -> Procedure[Cause]:
        changes = self.changes
        pool = [name for name in changes.names if among is None or name in among]
        fixed = [name for name in changes.names if name not in pool]
        if not pool or (among is not None and (yield from self._flips(changes.applied(fixed)))):
            return Cause(status="resolved" if among is not None else "unresolved")
        placebo = changes.placebo() if among is None else None
        if placebo and (yield from self._flips(placebo)):
            p = yield from self._check(placebo, self.case.control)
            if p <= _ALPHA:
                return Cause(status="resolved", channel="bulk", p=p)

        sets: list[list[str]] = []
        while True:  # another set may do the same by itself
            found = yield from self._smallest(pool, fixed, hunches)
            sets.append(sorted(found))
            pool = [name for name in pool if name not in found]
            if not pool or not (yield from self._flips(changes.applied(pool + fixed))):
                break
            if len(sets) == _MOST_SETS:
                raise _GaveUp
        if sum(map(len, sets)) > 1:
            sets = yield from self._trimmed(sets, fixed)
        if not (named := [name for names in sets for name in names]):
            raise _GaveUp
        p = yield from self._check(self.case.treatment, changes.reverted(named))
        if p > _ALPHA:
            return Cause(status="unresolved", p=p)
        channel = None if fixed else (yield from self._channel(named))
        deleted = sorted(filter(changes.is_deleted, named))
        return Cause(status="resolved", sets=sets, channel=channel, p=p, deleted=deleted)

    def _smallest(
        self, pool: list[str], fixed: list[str], hunches: Sequence[Collection[str]]
    ) -> Procedure[list[str]]:
        """Given that `pool` with `fixed` flips the task. Halving, and else delta debugging."""
        for hunch in hunches:
            part = [name for name in pool if name in hunch]
            if 0 < len(part) < len(pool) and (
                yield from self._flips(self.changes.applied(part + fixed))
            ):
                pool = part
        if len(pool) == 1:
            return pool
        halves = pool[: len(pool) // 2], pool[len(pool) // 2 :]
        for half in halves:
            if (yield from self._flips(self.changes.applied(half + fixed))):
                return (yield from self._smallest(half, fixed, ()))
        first = yield from self._smallest(halves[0], fixed + halves[1], ())
        second = yield from self._smallest(halves[1], fixed + first, ())
        return first + second

    def _trimmed(self, sets: list[list[str]], fixed: list[str]) -> Procedure[list[list[str]]]:
        """One unlucky probe can put a bystander beside the culprit, so ask again, afresh."""
        kept = []
        for names in sets:
            for name in list(names):
                rest = [other for other in names if other != name]
                if rest and (yield from self._flips(self.changes.applied(rest + fixed), _AGAIN)):
                    names = rest
            if len(sets) == 1 or (
                yield from self._flips(self.changes.applied(names + fixed), _AGAIN)
            ):
                kept.append(names)
        return kept

    def _channel(self, names: list[str]) -> Procedure[Channel | None]:
        if self.case.treatment.exposure == "descriptions":
            return "description"
        if self.changes.keeps_descriptions(names):
            return "body"
        if (arm := self.changes.descriptions(names)) is None:
            return None
        return "description" if (yield from self._flips(arm)) else "body"

    def _flips(self, arm: Arm, first_seed: int = 0) -> Procedure[bool]:
        """Whether the task goes as it does in the treatment. Repeated until one side leads by 3."""
        self.probes += 1
        if self.probes > MOST_PROBES:
            raise _GaveUp
        flipped, lead, runs = self.finding.direction == "gain", 0, 0
        while abs(lead) < _LEAD and runs < _MOST_PER_PROBE:
            more = _LEAD - abs(lead)
            seeds, runs = range(first_seed + runs, first_seed + runs + more), runs + more
            results = yield self.case.trials(self.finding.task, [arm], seeds, STREAM)
            lead += sum(1 if r.passed == flipped else -1 for r in results if r.passed is not None)
        if not lead:
            raise _GaveUp
        return lead > 0

    def _check(self, flipping: Arm, other: Arm) -> Procedure[float]:
        """The one-sided p that the first arm flips the task, against the second."""
        arms = (flipping, other) if self.finding.direction == "gain" else (other, flipping)
        results: list[TrialResult] = []
        steady = self.finding.control_trials == FIRST_PAIRS  # `confirm` saw it repeat itself
        for pairs in (FIRST_PAIRS, MOST_PAIRS) if steady else (MOST_PAIRS,):
            seeds = range(len(results) // 2, pairs)
            results += yield self.case.trials(self.finding.task, arms, seeds, CHECK_STREAM)
            if (p := one_sided_p(passes_in(results[0::2]), passes_in(results[1::2]))) <= _ALPHA:
                break
        return p
