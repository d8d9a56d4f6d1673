"""Ask for trials round after round, through the same runner as a sweep."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, TypeVar

import polars as pl

from skilltax.records import Arm, Task
from skilltax.records.events import say
from skilltax.running import preflight, runner
from skilltax.running.backlog import STANDING, Backlog, backlog_from
from skilltax.running.executors import Executor, Pool
from skilltax.running.grading import Work
from skilltax.running.trials import Stack, Trial
from skilltax.study.current import PENDING
from skilltax.study.store import StudyWriter
from skilltax.study.table import Follower

T = TypeVar("T")


class Result(NamedTuple):
    passed: bool | None
    """None when the trial is missing."""
    reply: str | None = None


class Ending(NamedTuple):
    """How a stored trial ended."""

    status: str
    reply: str
    detail: str
    verdict: str
    """What its grader said."""


Procedure = Generator[list[Trial], list[Result], T]
"""Yields the trials that it needs next, and is sent their results."""


def together(procedures: Sequence[Procedure[T]]) -> Procedure[list[T]]:
    """Several procedures as one, whose rounds run side by side."""
    answers: dict[int, T] = {}
    replies: dict[int, list[Result] | None] = dict.fromkeys(range(len(procedures)))
    while asked := _advance(procedures, replies, answers):
        results = iter((yield [trial for trials in asked.values() for trial in trials]))
        replies = {index: list(islice(results, len(trials))) for index, trials in asked.items()}
    return [answers[index] for index in range(len(procedures))]


def _advance(
    procedures: Sequence[Procedure[T]],
    replies: Mapping[int, list[Result] | None],
    answers: dict[int, T],
) -> dict[int, list[Trial]]:
    """Give each its reply, and gather what they ask for next. One that ends joins `answers`."""
    asked = {}
    for index, reply in replies.items():
        try:
            procedure = procedures[index]
            asked[index] = next(procedure) if reply is None else procedure.send(reply)
        except StopIteration as end:
            answers[index] = end.value
    return asked


@dataclass(frozen=True)
class Case:
    """One comparison of a study, ready to run again."""

    stack: Stack
    benchmark: str
    tasks: dict[str, Task]
    control: Arm
    treatment: Arm
    seeds: Sequence[int]

    @property
    def names(self) -> tuple[str, str, str, str]:
        return self.stack.name, self.benchmark, self.control.name, self.treatment.name

    def trials(
        self, task: str, arms: Sequence[Arm], seeds: Sequence[int], stream: str
    ) -> list[Trial]:
        """A seed's arms are side by side, so that a budget admits them together."""
        return [
            Trial(self.stack, self.benchmark, self.tasks[task], arm, seed, stream)
            for seed in seeds
            for arm in arms
        ]


@dataclass
class Account:
    """What one command has asked for so far."""

    trials: Counter[str] = field(default_factory=Counter)
    """By stream, stored ones included."""
    ran: int = 0
    errors: list[str] = field(default_factory=list)
    stopped: str | None = None


class Lab:
    """Every procedure is a pure function of its results, so a repeat replays from the study."""

    def __init__(
        self, study: StudyWriter, rules: runner.Rules, account: Account, cases: Sequence[Case]
    ) -> None:
        self.study, self.account = study, account
        self._rules, self._cases = rules, cases
        self._retry = {"error", *rules.retry}
        self._known: dict[str, Result] = {}
        self._endings: dict[str, Ending] = {}
        self._prepared: set[str] = set()
        self._trials = Follower(study.trials, [*STANDING, "reply", "detail", "stored_files"])
        self._grades = Follower(study.grades, ["passed", "failed", "detail"])

    def results(self, trials: Sequence[Trial]) -> list[Result]:
        """Run those that the study lacks. Once the account has stopped, they stay missing."""
        new = list({trial.key: trial for trial in trials if trial.key not in self._known}.values())
        if new:
            self._obtain(new)
        return [self._known.get(trial.key, Result(None)) for trial in trials]

    def drive(self, procedures: Sequence[Procedure[T]]) -> list[T | None]:
        """Run procedures side by side. One that was cut short gives None."""
        answers: dict[int, T] = {}
        replies: dict[int, list[Result] | None] = dict.fromkeys(range(len(procedures)))
        while asked := _advance(procedures, replies, answers):
            self.results([trial for trials in asked.values() for trial in trials])
            replies = {
                index: self.results(trials)
                for index, trials in asked.items()
                if all(trial.key in self._known for trial in trials)
            }
        return [answers.get(index) for index in range(len(procedures))]

    def backlog(self, trials: Sequence[Trial]) -> Backlog:
        """What asking for these would run."""
        return backlog_from(self._trials.rows([t.key for t in trials]), trials, self._retry)

    def ending(self, key: str) -> Ending:
        """Of a trial whose result has a reply."""
        return self._endings[key]

    def check(self) -> None:
        """Check every stack now, and not at its first trial."""
        self._prepare({case.stack.name for case in self._cases}, ())

    def _obtain(self, trials: list[Trial]) -> None:
        account = self.account
        backlog = self.backlog(trials)
        if account.stopped:
            backlog.to_run.clear()
        owed_keys = {trial.key for trial in backlog.to_run}
        kept = [trial for trial in trials if trial.key not in owed_keys]
        ungraded = [] if account.stopped else self._read(kept)
        if backlog.to_run or ungraded:
            self._prepare({trial.stack.name for trial in backlog.to_run}, ungraded)
            summary = runner.run(self.study, backlog, ungraded, self._rules, last_line=False)
            account.ran += summary.tally.finished
            account.errors += [summary.tally.first_error] * summary.tally.errors
            account.stopped = summary.stopped
        self._read(trials, errors_too=True)
        account.trials.update(trial.stream for trial in trials if trial.key in self._known)

    def _read(self, trials: Sequence[Trial], *, errors_too: bool = False) -> list[Work]:
        """Note the stored results, and give the finished trials that lack today's grade."""
        keys = [trial.key for trial in trials]
        rows = self._trials.rows(keys).filter(pl.col("status") != PENDING)
        rows = rows.select("key", "status", "reply", "detail", "stored_files")
        stored = {key: rest for key, *rest in rows.iter_rows()}
        graded = self._grades.rows(keys)
        graded = graded.filter(~graded["failed"])
        grades = {
            (key, way): rest
            for key, way, *rest in graded.select("key", "grading", "passed", "detail").iter_rows()
        }
        ungraded = []
        for trial in trials:
            if trial.key not in stored:
                continue
            status, reply, detail, files = stored[trial.key]
            grade = trial.key, self._rules.grading.digest(trial.task.rubric)
            if status == "graded" and grade not in grades:
                simulated = trial.stack.pin.simulated
                ungraded.append(
                    Work(trial.key, trial.benchmark, trial.task, reply, simulated, files)
                )
            elif status != "error":
                passed, verdict = grades.get(grade, (None, ""))
                self._known[trial.key] = Result(False if status == "limit" else passed, reply)
                self._endings[trial.key] = Ending(status, reply, detail or "", verdict or "")
            if errors_too and not self.account.stopped:
                self._known.setdefault(trial.key, Result(None))
        return ungraded

    def _prepare(self, wanted: set[str], ungraded: Sequence[Work]) -> None:
        """Once for a stack, with the arms of its sweep. Each trial checks its own arm besides."""
        stacks = wanted - self._prepared
        if not stacks and not ungraded:
            return
        samples = [
            trial
            for case in self._cases
            if case.stack.name in stacks
            for task in case.tasks
            for trial in case.trials(task, (case.control, case.treatment), [0], "")
        ]
        found = preflight.prepare(samples, (work.task for work in ungraded), self._rules)
        for warning in dict.fromkeys(text for texts in found.values() for text in texts):
            say(f"warning: {warning}")
        self._prepared |= stacks


@contextmanager
def opened(
    study: StudyWriter, rules: runner.Rules, account: Account, cases: Sequence[Case]
) -> Iterator[Lab]:
    with ExitStack() as started:
        controls = {case.control.digest for case in cases}
        rules = replace(rules, executor=_Kept(rules.executor, started), controls=controls)
        yield Lab(study, rules, account, cases)


@dataclass
class _Kept:
    """Starts the executor at the first round that needs it, and keeps it for the rest."""

    executor: Executor
    started: ExitStack
    pool: Pool | None = None

    @contextmanager
    def start(self) -> Iterator[Pool]:
        if self.pool is None:
            self.pool = self.started.enter_context(self.executor.start())
        yield self.pool
