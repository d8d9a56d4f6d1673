"""The default verb: run a sweep, then print its report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from skilltax.cli.actions.inquire import investigate, raise_if_stopped
from skilltax.cli.actions.left_out import by_reason, left_out_of
from skilltax.cli.actions.report import print_report
from skilltax.cli.config.building import with_libraries
from skilltax.cli.config.compose import Composed
from skilltax.cli.config.sweep import Sweep, sweep_of
from skilltax.experiments.building.build import build
from skilltax.experiments.lab import Account
from skilltax.records import Stopped
from skilltax.report.build import build_report
from skilltax.report.evidence import study_evidence
from skilltax.report.model import Report
from skilltax.report.saving import PAGE, save
from skilltax.report.words import count
from skilltax.running import preflight, runner
from skilltax.running.backlog import backlog_of, to_grade
from skilltax.running.conditions import retire_other_model
from skilltax.running.progress import say
from skilltax.running.reuse import take
from skilltax.running.sweep import expand, manifest_of
from skilltax.running.trials import Trial
from skilltax.study.artifacts import save_arm
from skilltax.study.manifest import Declared, Manifest
from skilltax.study.store import Study, StudyWriter, writing


@dataclass
class Swept:
    study: Path
    report: Report | None = None
    """None when libraries were only built."""
    summary: runner.Summary | None = None
    account: Account = field(default_factory=Account)

    def raise_if_unfinished(self) -> None:
        if self.summary:
            raise_if_unfinished(self.summary, self.study)
        raise_if_stopped(self.account)


def sweep(configs: Sequence[Composed], command: Sequence[str], *, as_json: bool) -> None:
    swept = run_sweep(replace(sweep_of(configs), evaluate=True), command)
    assert swept.report
    print_report(swept.report, as_json=as_json)
    swept.raise_if_unfinished()


def run_sweep(plan: Sweep, command: Sequence[str]) -> Swept:
    with writing(plan.study) as study:
        if any(order.owed for order in plan.orders):
            plan = _built(plan, study, command)
        return _run(plan, study, command) if plan.evaluate else Swept(plan.study)


def _built(plan: Sweep, study: StudyWriter, command: Sequence[str]) -> Sweep:
    asked = manifest_of(plan.cells, plan.rules.grading, plan.study, command)
    if not study.manifest.comparisons:
        study.ask(Manifest(command=asked.command))
    if plan.reuse.studies:
        baseline = [trial for order in plan.orders for trial in order.baseline()]
        _borrow(plan, study, baseline, asked)
    build(study, plan.rules, plan.orders)
    return replace(plan, cells=with_libraries(plan.cells, plan.orders))


def _run(plan: Sweep, study: StudyWriter, command: Sequence[str]) -> Swept:
    asked = manifest_of(plan.cells, plan.rules.grading, plan.study, command)
    trials = list(expand(plan.cells))
    if plan.reuse.studies:
        _borrow(plan, study, trials, asked)
    backlog = backlog_of(study, trials, plan.rules.retry)
    say(backlog.line(plan.study))
    for line in by_reason(left_out_of(plan.cells)):
        say(f"Left out {line}")
    replaced = list(_replaced(study.manifest, asked))
    ungraded = to_grade(study.as_if(asked), plan.rules.benchmarks)
    cautions = preflight.prepare(backlog.to_run, (work.task for work in ungraded), plan.rules)
    for warning in dict.fromkeys(
        chain(study.damage(), plan.warnings, replaced, *cautions.values())
    ):
        say(f"warning: {warning}")
    warned = [
        c.model_copy(update={"warnings": cautions.get(c.stack, [])}) for c in asked.comparisons
    ]
    more = {
        "report": asdict(plan.report),
        "gate": asdict(plan.gate),
        "primaries": list(_declared(plan, study)),
    }
    study.ask(asked.model_copy(update={"comparisons": warned, **more}))
    for arm in {arm.digest: arm for cell in plan.cells for arm in cell.arms}.values():
        save_arm(study.folder, arm)
    summary = runner.run(study, backlog, ungraded, plan.rules)
    if backlog.to_run and retire_other_model(study, trials) and not summary.stopped:
        summary = runner.run(study, backlog_of(study, trials), (), plan.rules)
    if summary.needed_budget:
        study.ask(study.manifest.model_copy(update={"needed_budget": list(summary.needed_budget)}))
    account = Account()
    if plan.investigate and not (summary.stopped or summary.tally.errors):
        paired = {c.names for c in asked.comparisons if c.treatment}
        own = [c for c in study.manifest.comparisons if c.names in paired]
        investigate(study, own, [f"retry=[{','.join(plan.rules.retry)}]"], account)
    evidence = study_evidence(study, only=asked.comparisons)
    report = build_report(evidence, plan.report)
    save(report, evidence, study)
    say(f"The report is also a page: {plan.study / PAGE}")
    return Swept(plan.study, report, summary, account)


def raise_if_unfinished(summary: runner.Summary, study: Path) -> None:
    tally = summary.tally
    if summary.stopped:
        done = f"{max(tally.done - tally.errors, 0):,} of {count(tally.total, 'trial')}"
        raise Stopped(f"Stopped with {done} done, and stored in {study}. {summary.stopped}")
    if tally.errors:
        raise Stopped(
            f"{count(tally.errors, 'trial')} ended in error. The first: {tally.first_error}\n"
            "Repeat the same command to resume: it retries only those."
        )


def _borrow(plan: Sweep, study: StudyWriter, trials: Sequence[Trial], asked: Manifest) -> None:
    """Take from other studies those of these trials that this one lacks."""
    backlog = backlog_of(study, trials, plan.rules.retry)
    offered = plan.reuse.offer(backlog.to_run, plan.rules.retry)
    take(study, offered, backlog, asked)
    say(plan.reuse.told(offered, "Borrowed"))


def _declared(plan: Sweep, study: Study) -> Iterator[Declared]:
    if plan.primary:
        stack, benchmark, *arms = plan.primary
        trials = [
            trial
            for trial in expand(plan.cells)
            if (trial.stack.name, trial.benchmark) == (stack, benchmark) and trial.arm.name in arms
        ]
        now = datetime.now(UTC).isoformat(timespec="seconds")
        yield Declared(names=plan.primary, time=now, trials_before=backlog_of(study, trials).cached)


def _replaced(stored: Manifest, asked: Manifest) -> Iterator[str]:
    for name, old, arm in stored.replaced_by(asked):
        yield (
            f"The arm {name} was {old.library} and is now {arm.library}. The old trials stay "
            "in the study and leave its report; name both in library= to see both."
        )
