"""Trials that a build went on without.

Were a repeat to retry them, a new result would change every prompt after it, and all of those
would be paid for again. So they are noted in the study, and stay missing.
"""

from collections.abc import Sequence

from skilltax.core import Stopped
from skilltax.engine.procedures import Procedure, TrialResult
from skilltax.engine.session import Session
from skilltax.engine.trials import Trial
from skilltax.study.durable import replacing

TOLERATED = 0.1
"""The share of one step's trials that may end in error."""

_FILE = "build-missing.txt"


class MissingTrials:
    def __init__(self, session: Session) -> None:
        self._session, self._path = session, session.study.folder / _FILE
        self._keys = set(self._path.read_text().split()) if self._path.exists() else set()

    def tolerated(self, trials: Sequence[Trial]) -> Procedure[list[TrialResult]]:
        wanted = [trial for trial in trials if trial.key not in self._keys]
        results = dict(zip((trial.key for trial in wanted), (yield wanted), strict=True))
        errors = {key for key, result in results.items() if result.reply is None}
        if len(errors) > TOLERATED * len(trials):
            raise Stopped(
                f"{len(errors):,} of {len(trials):,} trials ended in error, too many to build on. "
                f"The first: {self._session.totals.errors[0]}\n"
                "Repeat the same command to resume: it retries only those."
            )
        if errors:
            self._keys |= errors
            with replacing(self._path) as stream:
                stream.write("".join(f"{key}\n" for key in sorted(self._keys)).encode())
        return [results.get(trial.key, TrialResult(None)) for trial in trials]
