"""A sweep's use of other studies' trials: `reuse=STUDY`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from skilltax.engine.backlog import Backlog
from skilltax.engine.conditions import retire_outdated
from skilltax.engine.trials import Trial
from skilltax.study.borrow import Offer, borrow, offer
from skilltax.study.manifest import Manifest
from skilltax.study.store import Study, StudyWriter

_USABLE = {"graded", "limit"}


@dataclass(frozen=True)
class Reuse:
    studies: tuple[Path, ...] = ()
    max_age_days: float | None = None

    def offer(self, trials: Iterable[Trial], retry: Collection[str]) -> Offer:
        lenders = [Study(folder) for folder in self.studies]
        wanted = {trial.key: trial.conditions for trial in trials} if lenders else {}
        return offer(lenders, wanted, _USABLE - set(retry), self.max_age_days)

    def told(self, offered: Offer, verb: str) -> str:
        text = f"{verb} {len(offered.keys):,} from {', '.join(map(str, self.studies))}"
        if self.max_age_days is not None:
            text += f"; {offered.too_old:,} too old (reuse_max_age_days={self.max_age_days:g})"
        if offered.stripped:
            text += f"; {offered.stripped:,} left because their files are gone"
        return text + "."


def take(study: StudyWriter, offered: Offer, backlog: Backlog, asked: Manifest) -> None:
    """Store the offered trials under this sweep's names."""
    retire_outdated(study, [trial for trial in backlog.outdated if trial.key in offered.keys])
    taken = [trial for trial in backlog.to_run if trial.key in offered.keys]
    names = {
        t.key: {"stack": t.stack.name, "benchmark": t.benchmark, "arm": t.arm.name} for t in taken
    }
    gradings = {grading for b in asked.benchmarks.values() for _, grading in b.tasks.values()}
    borrow(study, offered, names, gradings)
