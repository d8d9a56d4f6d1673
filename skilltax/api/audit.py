"""Run a skill's probes, or read a study's, and print the audit."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from skilltax.api.audit_stored import audit_stored
from skilltax.api.investigate import raise_if_stopped
from skilltax.api.result import PathLike, Result, report_progress
from skilltax.benchmarks.probes import UNGRADED, Hints, NoProbes, ProbeBank, Ungraded
from skilltax.benchmarks.selection import Selection
from skilltax.benchmarks.task_file import TaskFile
from skilltax.config.compose import Composed, Composer
from skilltax.config.parts import benchmark_node, section, with_judge
from skilltax.config.studies import named_study
from skilltax.config.sweep import Sweep, sweep_of
from skilltax.config.validate import TARGET, instantiate, target_class
from skilltax.core import InputError
from skilltax.core.events import Listener, say
from skilltax.core.places import expanded
from skilltax.core.wording import count
from skilltax.engine.arms import contrasts_of
from skilltax.engine.backlog import backlog_of
from skilltax.engine.reuse import take
from skilltax.engine.session import RunnableComparison, RunTotals, open_session
from skilltax.engine.sweep import manifest_of
from skilltax.experiments.audit import FEWEST_PROBES, HOW_TO_PROBE, Audit
from skilltax.experiments.audit_trials import AUDITS, audit_of, run_probes, wanted_trials
from skilltax.study.artifacts import save_arm
from skilltax.study.store import Study, is_study
from skilltax.views import blocks
from skilltax.views.audit import document, outline
from skilltax.views.blocks import Block


@dataclass(frozen=True)
class _Done:
    audit: Audit
    study: Path | None = None
    setting: str = ""
    totals: RunTotals = field(default_factory=RunTotals)


@dataclass(frozen=True, repr=False)
class AuditResult(Result):
    audit: Audit
    setting: str
    report: str | None
    """The path of the report that was written."""
    trials: int
    ran: int

    @property
    def gate(self) -> Literal["pass", "fail", "insufficient"]:
        if self.audit.deferred or not self.audit.enough:
            return "insufficient"
        return "fail" if self.audit.verdict[0] == "retire" or self.audit.completion_fell else "pass"

    def _document(self) -> dict[str, Any]:
        return document(self.audit) | {
            "report": self.report,
            "trials": self.trials,
            "ran": self.ran,
        }

    def outline(self) -> Iterator[Block]:
        yield from outline(self.audit, self.setting, whole=False)
        if self.report:
            yield blocks.Paragraph(f"Report: {self.report}")


def audit(
    skill: PathLike,
    *overrides: str,
    out: PathLike | None = None,
    study: PathLike | None = None,
    arm: str | None = None,
    on_event: Listener | None = None,
) -> AuditResult:
    """Show how a skill changes an agent's behaviour, and say whether to keep it.

    Args:
        skill: The skill's folder, or with `study` its name.
        overrides: Hydra overrides, as for a sweep.
        out: The folder for the report. By default, the study's `audits/`.
        study: Audit this study's trials, and run nothing.
        arm: With `study`, the arm that had the skill.
        on_event: Gets each message, and the progress of the trials.

    Raises:
        InputError: Something stands in the way. No trial was paid for.
        Stopped: It ended early. Its `result` has what was found, and the same call resumes.
    """
    skill, out = os.fspath(skill), None if out is None else Path(out)
    if out and any(path.exists() and not path.is_dir() for path in (out, *out.parents)):
        raise InputError(f"--out {out} is not a folder. Name a folder, new or old.")
    if study:
        folder = named_study(study).absolute()
        found, setting = audit_stored(Study(folder), skill, arm, overrides)
        done = _Done(found, folder, setting)
    elif arm:
        raise InputError("--arm picks an arm of an existing study. Add --study, or remove it.")
    else:
        with report_progress(on_event):
            done = _run(skill, overrides)
    found, totals = done.audit, done.totals
    if totals.stopped:
        found = replace(found, deferred="It stopped early. Repeat the command to go on.")
    target = out or (done.study and done.study / AUDITS)
    text = blocks.markdown(outline(found, done.setting, whole=True))
    report = str(_write(target, found.skill, text)) if target else None
    result = AuditResult(found, done.setting, report, totals.trials.total(), totals.ran)
    raise_if_stopped(totals, result)
    return result


def _run(skill: str, overrides: Sequence[str]) -> _Done:
    (contrast,), _ = contrasts_of([skill], ["full"], ["none"])
    if contrast.treatment is None:
        raise InputError("SKILL is the folder of the skill to audit. Name one.")
    name = contrast.treatment.name
    try:
        config, hints = _with_probes(_composed(skill, overrides))
        plan = sweep_of([config])
        _need_enough(len(plan.cells[0].benchmark.tasks))
    except NoProbes as error:
        return _Done(Audit(name, deferred=f"{error} {HOW_TO_PROBE}"))
    case = _case(plan)
    for warning in plan.warnings:
        say(f"warning: {warning}")
    with open_session(plan.study) as session:
        study = session.study
        # An audit asks for no comparison, so that a sweep's report stays as it was.
        if not is_study(study.folder):
            study.ask(study.manifest)
        save_arm(study.folder, case.treatment)
        trials = list(itertools.chain(*wanted_trials(study, case)))
        if plan.reuse.studies:
            lacking = backlog_of(study, trials, plan.rules.retry)
            offered = plan.reuse.offer(lacking.to_run, plan.rules.retry)
            take(
                study, offered, lacking, manifest_of(plan.cells, plan.rules.grading, plan.study, ())
            )
            say(plan.reuse.told(offered, "Borrowed"))
        session.use(plan.rules, [case])
        say(session.backlog(trials).line(plan.study))
        roster = run_probes(session, case, hints)
    found = audit_of(study, roster, case.tasks, case.treatment.skills)
    notes = [*found.notes, *plan.cells[0].benchmark.notes]
    return _Done(replace(found, notes=notes), plan.study, roster.setting, session.totals)


def _composed(skill: str, overrides: Sequence[str]) -> Composed:
    if any(line.lstrip("+~").partition("=")[0] == "library" for line in overrides):
        raise InputError("An audit's library is its SKILL. Remove library=.")
    config, *others = Composer().compose(overrides)
    if others:
        raise InputError("One audit has one stack and one probe bank. Run a command for each.")
    return replace(config, values=config.values | {"library": skill})


def _with_probes(config: Composed) -> tuple[Composed, dict[str, Hints]]:
    """A task file is read as a probe bank. Any other benchmark serves as it is."""
    values = config.values
    if target_class("benchmark", values.get("benchmark")) is not TaskFile:
        return config, {}
    judged = TARGET in section(with_judge(values), "judge")
    node = benchmark_node(values) | _target(ProbeBank) | {"judged": judged}
    tasks, hints = instantiate("benchmark", node, also=tuple(Selection.__dataclass_fields__)).read()
    _need_enough(len(tasks.tasks))
    graders = section(values, "grader") | {UNGRADED: _target(Ungraded)}
    return replace(config, values=values | {"benchmark": node, "grader": graders}), hints


def _target(kind: type) -> dict[str, str]:
    return {TARGET: f"{kind.__module__}.{kind.__name__}"}


def _need_enough(probes: int) -> None:
    if probes < FEWEST_PROBES:
        raise NoProbes(f"The bank has only {count(probes, 'probe')}, so nothing was run.")


def _case(plan: Sweep) -> RunnableComparison:
    (cell,) = plan.cells
    contrast, *others = cell.contrasts
    if others or contrast.treatment is None:
        raise InputError(
            "One audit has one control, one exposure and one search setting. "
            "Run a command for each."
        )
    tasks = {task.id: task for task in cell.benchmark.tasks}
    return RunnableComparison(
        cell.stack, cell.benchmark.name, tasks, contrast.control, contrast.treatment, cell.seeds
    )


def _write(folder: Path, skill: str, text: str) -> Path:
    """Never over an earlier report."""
    name = re.sub(r"[^\w.-]+", "-", skill).strip(".-")[:80] or "skill"
    stem = f"{name}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    try:
        expanded(folder).mkdir(parents=True, exist_ok=True)
        paths = (expanded(folder) / f"{name}.md" for name in names)
        path = next(path for path in paths if not path.exists())
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot write the report to {folder}: {error.strerror}. Name another with --out; "
            "no stored trial will run again."
        ) from None
    return path
