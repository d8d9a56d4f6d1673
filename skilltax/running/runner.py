"""The one way to run trials: what a study already holds is never run again."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from skilltax.records import Outcome, Stopped, Task, TaskSet
from skilltax.running.backlog import Backlog
from skilltax.running.budget import Budget, Ledger
from skilltax.running.contamination import Answers
from skilltax.running.executors import Executor, Pool
from skilltax.running.grading import JUDGE, GradeQueue, Grading, Work
from skilltax.running.interrupts import Interrupts, catching
from skilltax.running.progress import Tally, say, showing
from skilltax.running.recording import record_trials
from skilltax.running.rescue import Paid, check_room, rescue, reserving
from skilltax.running.schedule import Schedule
from skilltax.running.trials import Trial, rename_keys
from skilltax.running.worker import Finished
from skilltax.study.schema import REPLY_CHARS
from skilltax.study.store import StudyWriter

_TICK_SEC = 0.25


@dataclass(frozen=True)
class Rules:
    """What holds for every trial of a run."""

    executor: Executor
    budget: Budget
    per_provider: int
    """Trials at once against one provider."""
    answers: Answers
    grading: Grading
    benchmarks: Sequence[TaskSet]
    retry: Collection[str]
    """Stored trials with these statuses run again."""


@dataclass(frozen=True)
class Summary:
    tally: Tally
    stopped: str | None = None
    """Why work was left undone, and how to go on."""


def run(
    study: StudyWriter,
    backlog: Backlog,
    ungraded: Sequence[Work],
    rules: Rules,
    *,
    last_line: bool = True,
) -> Summary:
    """Run and grade what `preflight` has cleared. The executor starts only if a trial must run."""
    if not backlog.to_run and not ungraded:
        return Summary(Tally(total=backlog.total, cached=backlog.cached))
    if ungraded:
        noun = "trial" if len(ungraded) == 1 else "trials"
        say(f"Grading {len(ungraded):,} stored {noun}. No agent is run for that.")
    with catching() as interrupts, ExitStack() as started:
        run = _Run(study, backlog, rules, interrupts, started)
        started.callback(run.grades.close)
        for work in ungraded:
            run.grades.add(work)
        with showing(run.tally) as refresh:
            try:
                run.until_done(refresh)
            except OSError as error:
                raise run.rescued(error) from None
    if last_line and run.tally.total:
        say(run.tally.line())
    return Summary(run.tally, run.why_stopped())


class _Run:
    def __init__(
        self,
        study: StudyWriter,
        backlog: Backlog,
        rules: Rules,
        interrupts: Interrupts,
        started: ExitStack,
    ) -> None:
        self.study, self.rules, self.interrupts = study, rules, interrupts
        self.ledger = Ledger(rules.budget)
        for stack, usage in (*backlog.spent, *backlog.elsewhere):
            self.ledger.stored(stack, usage)
        self.schedule = Schedule(backlog.to_run, self.ledger, rules.per_provider)
        self.grades = GradeQueue(study, rules.grading)
        self.tally = Tally(total=backlog.total, cached=backlog.cached)
        self._started = started
        self._pool: Pool | None = None
        self._fatal: str | None = None
        self._draining = False
        self._reserve = started.enter_context(ExitStack())
        self._in_hand: list[Paid] = []
        self._tasks: dict[str, list[tuple[str, Task]]] = {}
        """By content: two benchmarks may share a task, and so its trials, but not its answer."""
        for benchmark in rules.benchmarks:
            for task in benchmark.tasks:
                self._tasks.setdefault(task.digest, []).append((benchmark.name, task))

    def until_done(self, refresh: Callable[[], None]) -> None:
        schedule, tally = self.schedule, self.tally
        while not self.interrupts.abandon:
            if self.interrupts.drain:
                self._drain()
            elif not self._fatal:
                self._submit(schedule.start())
            tally.running, tally.grading = len(schedule.running), self.grades.busy
            refresh()
            if not schedule.running and not self.grades.busy:
                break
            if self._pool and schedule.running:
                self._store(self._pool.collect(_TICK_SEC))
            for trial in self.grades.collect(0 if schedule.running else _TICK_SEC):
                schedule.add(trial)
                tally.total += 1
            while self.grades.failures:
                self._count_error(self.grades.failures.pop())
            self.study.shorten_journals()
        tally.running = tally.grading = 0

    def why_stopped(self) -> str | None:
        if self._fatal:
            return f"{self._fatal}\nMend that, then repeat the same command to resume."
        if self.interrupts.drain:
            return "Interrupted. Repeat the same command to resume."
        if self.tally.done < self.tally.total:
            return f"{self.ledger.reason}, and the command resumes."
        return None

    def rescued(self, error: OSError) -> Stopped:
        """After a failed write, start nothing more and store what is paid for."""
        self._reserve.close()
        return rescue(self.study, error, self._in_hand, self._arriving())

    def _arriving(self) -> Iterator[Paid]:
        if self.schedule.running:
            say(f"A write failed. Waiting for the trials that run ({len(self.schedule.running)}).")
        while self._pool and self.schedule.running and not self.interrupts.abandon:
            yield from map(self._received, self._pool.collect(_TICK_SEC))

    def _drain(self) -> None:
        if not self._draining:
            self._draining = True
            self.grades.close()
            say(
                f"Stopping. Waiting for the trials that run ({len(self.schedule.running)}), so "
                "that none is paid for twice. Press Ctrl-C again to abandon them."
            )

    def _submit(self, trials: Sequence[Trial]) -> None:
        if trials and self._pool is None:
            if not all(trial.stack.pin.simulated for trial in trials):
                check_room(self.study, len(trials))
                self._reserve.enter_context(reserving(self.study.folder))
            self._pool = self._started.enter_context(self.rules.executor.start())
            self.tally.started = time.monotonic()
        if self.interrupts.drain:  # while the executor was starting
            for trial in trials:
                self.schedule.finish(trial.key)
        elif trials and self._pool:
            self._pool.submit(trials)

    def _received(self, finished: Finished) -> Paid:
        trial = self.schedule.finish(finished.key)
        if trial.stream == JUDGE:  # a judge is meant to see the answer
            return trial, finished
        outcome = self.rules.answers.screened(trial, finished.outcome)
        return trial, finished._replace(outcome=outcome)

    def _store(self, batch: Sequence[Finished]) -> None:
        self._in_hand = results = [self._received(finished) for finished in batch]
        record_trials(self.study, results)
        self._in_hand = []
        for trial, finished in results:
            if self._account(trial, finished.outcome):
                self._grade(trial, finished.outcome)

    def _grade(self, trial: Trial, outcome: Outcome) -> None:
        if trial.stream == JUDGE:
            self.grades.answered(trial.key, outcome)
        elif outcome.status == "graded":
            reply, simulated = outcome.reply[:REPLY_CHARS], trial.stack.pin.simulated
            own = [(trial.benchmark, trial.task)]
            for benchmark, task in self._tasks.get(trial.task.digest, own):
                self.grades.add(Work(trial.key, benchmark, task, reply, simulated), outcome)

    def _account(self, trial: Trial, outcome: Outcome) -> bool:
        """Whether the trial is over, and not to be tried again."""
        usage = outcome.trace.usage
        if usage.tokens is not None:
            self.tally.tokens = (self.tally.tokens or 0) + usage.tokens
        self.ledger.spend(trial.stack.name, usage, failed=outcome.status in ("error", "invalid"))
        if outcome.fault == "passing" and self.schedule.retry(trial):
            return False
        self.ledger.release(trial.stack.name)
        self.tally.finished += 1
        if outcome.fault == "fatal":
            self._fatal = (
                self._fatal
                or f"{trial.stack.name}: {rename_keys(outcome.detail, trial.stack.group)}"
            )
        if outcome.status == "error" and trial.stream != JUDGE:  # that shows as a failed grade
            self._count_error(f"{trial.task.id} ({trial.arm.name}): {outcome.detail}")
        return True

    def _count_error(self, detail: str) -> None:
        self.tally.errors += 1
        if not self.tally.first_error:
            self.tally.first_error = detail[:500]
            say(f"First error: {self.tally.first_error}")
