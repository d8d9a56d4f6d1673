"""The `triggers` verb."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from skilltax.analysis.settings import ReportSettings
from skilltax.analysis.verdict_wording import level
from skilltax.api.result import PathLike, Result, report_progress
from skilltax.api.sweep import raise_if_unfinished
from skilltax.benchmarks.evals.triggers import TriggerCases
from skilltax.benchmarks.selection import Selection, selected
from skilltax.benchmarks.task_file import TaskFile
from skilltax.config.compose import Composer
from skilltax.config.parts import Values, section, stack_of
from skilltax.config.sweep import Axis, Text, rules_of
from skilltax.config.validate import instantiate, validate
from skilltax.core import NO_SKILLS, InputError, TaskSet, limits
from skilltax.core.events import Listener, say
from skilltax.core.places import expanded
from skilltax.core.wording import count, first_few, is_scripted, number
from skilltax.engine import preflight
from skilltax.engine.arms import contrasts_of
from skilltax.engine.backlog import backlog_of
from skilltax.engine.session import open_session
from skilltax.experiments.triggers import UNSEEN, Observed, Score, Slip, observe, score, trials_of
from skilltax.experiments.ungraded import without_grading
from skilltax.formats.text import quoted
from skilltax.study.artifacts import save_arm
from skilltax.study.store import Study, study_path
from skilltax.views import blocks
from skilltax.views.blocks import Block

_FOR_SWEEPS = ("library", "control", "exposure", "search", "reuse", "primary", "investigate")
_MISSING = {
    "error": "ended in error",
    "invalid": "did not run as set up (invalid)",
    "pending": "did not run yet",
    UNSEEN: "left no trace that can show a read (a command must list extra.bodies_read in its "
    "SKILLTAX_TRACE, even when that is empty), so the ratios that need them are unknown",
}


@dataclass(frozen=True)
class _Keys:
    seed: Axis[Annotated[int, Field(strict=True, gt=-(2**63), lt=2**63)]] = (0,)
    study: Text | None = None


@dataclass(frozen=True, repr=False)
class TriggersResult(Result):
    stack: str
    models: list[str]
    library: str
    skills: list[Score]
    cases: Sequence[Observed]
    left_out: dict[str, str]
    trials: int
    ran: int
    warnings: list[str]
    title: str
    cautions: list[str]

    def _document(self) -> dict[str, Any]:
        document = asdict(self) | {"warnings": [*self.warnings, *self.cautions]}
        del document["title"], document["cautions"]
        return document

    def outline(self) -> Iterator[Block]:
        return _outline(self.title, self.skills, self.cautions)


def triggers(
    library: PathLike, *overrides: str, skill: str | None = None, on_event: Listener | None = None
) -> TriggersResult:
    """Test whether each skill loads when it should, and only then.

    Args:
        library: A skill, or a folder of skills.
        overrides: Hydra overrides, such as the stack and the seeds.
        skill: Whose cases `benchmark.path` holds, or the one skill to test.
        on_event: Gets each message, and the progress of the trials.

    Raises:
        InputError: There are no cases, or the stack never chooses a skill.
        Stopped: It ended early. Its `result` has what was found, and the same call resumes.
    """
    with report_progress(on_event):
        return _test_triggers(os.fspath(library), overrides, skill)


def _test_triggers(library: str, overrides: Sequence[str], skill: str | None) -> TriggersResult:
    values, keys, name = _configured(library, overrides)
    settings = validate(ReportSettings, section(values, "report"), "report.")
    folder, cases = study_path(keys.study or "default"), _cases(library, values, skill)
    if len(cases.tasks) * len(keys.seed) > limits.SWEEP_TRIALS:
        raise InputError(f"That is over {limits.SWEEP_TRIALS:,} trials. Use fewer seeds or cases.")
    stack = stack_of(values, name)
    if stack.pin.simulated or not stack.pin.chooses_skills:
        raise InputError(f"stack={stack.name} never chooses a skill. Name an agent with tools.")
    (contrast,), warnings = contrasts_of([library], ["full"], [NO_SKILLS], [folder, *cases.private])
    arm = contrast.arms[-1]
    by_case = trials_of(stack, cases, arm, keys.seed)
    trials = [trial for of_a_seed in zip(*by_case.values(), strict=True) for trial in of_a_seed]
    rules = rules_of(values, [], folder, *cases.private)
    rules = without_grading(rules, (trial.task for trial in trials))
    with open_session(folder) as session:
        study = session.study
        backlog = backlog_of(study, trials, rules.retry)
        say(backlog.line(folder))
        warnings += preflight.prepare(backlog.to_run, (), rules).get(stack.name, [])
        for warning in warnings:
            say(f"warning: {warning}")
        save_arm(folder, arm)
        session.use(rules)
        summary = session.run(backlog)
        observed = observe(study, cases, arm, by_case)
        models = _models(study, [trial.key for trial in trials])
    skills = dict.fromkeys(each.name for each in arm.skills)
    scores = [score(each, observed, settings.alpha) for each in skills]
    cautions = list(_cautions(observed, scores, cases, models))
    title = (
        f"{arm.name} on {', '.join([stack.name, *models])}: {count(len(observed), 'case')}, "
        f"{count(len(keys.seed), 'seed')}. Intervals are {level(settings)}."
    )
    found = stack.name, models, arm.name, scores, observed, dict(cases.left_out)
    result = TriggersResult(
        *found, backlog.total, summary.tally.finished, warnings, title, cautions
    )
    raise_if_unfinished(summary, folder, result)
    return result


def _configured(library: str, overrides: Sequence[str]) -> tuple[Values, _Keys, str]:
    if library == NO_SKILLS or ("=" in library and not Path(library).exists()):
        raise InputError("The library's folder comes first: skilltax triggers ./skills stack=...")
    composer = Composer()
    (plain,), (config, *others) = composer.compose([]), composer.compose(overrides)
    if others:
        raise InputError("triggers runs one stack on one set of cases. Run a command for each.")
    for key in _FOR_SWEEPS:
        if config.values.get(key) != plain.values.get(key):
            raise InputError(f"triggers runs the library as it is, with no control. Remove {key}=.")
    known = tuple(plain.values.keys() - _Keys.__dataclass_fields__.keys())
    keys = validate(_Keys, config.values, "", also=known)
    return config.values, keys, config.choices.get("stack") or "default"


def _cases(library: str, values: Values, skill: str | None) -> TaskSet:
    node, common = section(values, "benchmark"), tuple(Selection.__dataclass_fields__)
    source = instantiate("benchmark", node, also=common)
    if not isinstance(source, TaskFile):
        raise InputError("That benchmark has no trigger cases. Give benchmark.path=FILE instead.")
    path = expanded(source.path) if source.path else None
    selection = validate(Selection, {k: node[k] for k in common if k in node}, "benchmark.")
    return selected(TriggerCases(expanded(library), path, skill), selection, say)


def _models(study: Study, keys: Sequence[str]) -> list[str]:
    rows = study.trials.read(["model"])
    return sorted(rows.filter(rows["key"].is_in(keys))["model"].drop_nulls().unique())


def _cautions(
    observed: Sequence[Observed], scores: Sequence[Score], cases: TaskSet, models: Sequence[str]
) -> Iterator[str]:
    if any(map(is_scripted, models)):
        yield "The model was scripted, so these figures say nothing of a real one."
    for why, trials in Counter(why for case in observed for why in case.missing).items():
        yield f"Missing, and in no figure: {count(trials, 'trial')} that {_MISSING[why]}."
    if cut_short := sum(case.cut_short for case in observed):
        yield (
            f"{count(cut_short, 'trial')} ended at a limit. Only what was read by then counts, "
            "so a longer run might fire more."
        )
    for one in scores:
        stated = {c.should_trigger[one.skill] for c in observed if one.skill in c.should_trigger}
        if stated == {True}:
            yield f"{one.skill} has no precision: add cases on which it should not load."
    by_reason: dict[str, list[str]] = {}
    for name, reason in cases.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        yield f"Left out {first_few(names, 5)}: {reason.rstrip('.')}."


def _outline(
    title: str, scores: Sequence[Score], cautions: Sequence[str]
) -> Iterator[blocks.Block]:
    yield blocks.Paragraph(title, lead=True)
    rows = [
        (
            s.skill,
            _share(s.recall, s.recall_ci, s.true_positives, s.false_negatives),
            _share(s.precision, s.precision_ci, s.true_positives, s.false_positives),
            f"{len(s.fired_elsewhere):,}",
            f"{len(s.missing):,}",
        )
        for s in scores
    ]
    yield blocks.Table(("Skill", "Recall", "Precision", "Fired on others' cases", "Missing"), rows)
    if missed := [(s.skill, *_cells(slip), _instead(slip)) for s in scores for slip in s.missed]:
        yield blocks.Heading("Missed")
        yield blocks.Table(("Skill", "Case", "Prompt", "Fired", "Fired instead"), missed)
    if wrong := [(s.skill, *_cells(slip)) for s in scores for slip in s.wrongly_fired]:
        yield blocks.Heading("Fired wrongly")
        yield blocks.Table(("Skill", "Case", "Prompt", "Fired"), wrong)
    if cautions:
        yield blocks.Heading("Cautions")
        yield blocks.Bullets(cautions)


def _share(share: float | None, ci: tuple[float, float] | None, right: float, wrong: float) -> str:
    if share is None or ci is None:
        return number(None)
    return f"{number(right)} of {number(right + wrong)}: {share:.0%} ({ci[0]:.0%} to {ci[1]:.0%})"


def _cells(slip: Slip) -> tuple[str, str, str]:
    return slip.case, quoted(slip.prompt), f"{slip.fired} of {slip.trials}"


def _instead(slip: Slip) -> str:
    return ", ".join(slip.instead) or "no skill"
