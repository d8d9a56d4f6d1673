"""The `recode` verb."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from skilltax.api.investigate import raise_if_stopped, say_totals
from skilltax.api.result import PathLike, Result, report_progress
from skilltax.config.compose import Composer
from skilltax.config.parts import Values, section, stack_of
from skilltax.config.restoring import tasks_as_run
from skilltax.config.studies import named_study
from skilltax.config.sweep import rules_of
from skilltax.config.validate import TARGET
from skilltax.core import InputError, Task
from skilltax.core.events import Listener, say
from skilltax.core.places import expanded
from skilltax.core.wording import count, is_scripted, number
from skilltax.engine.grading import JUDGE
from skilltax.engine.session import RunTotals, open_session
from skilltax.experiments.recode import Coded, ask_model
from skilltax.experiments.recode_items import Item, Records, item_id, sample
from skilltax.experiments.recode_sheet import read_sheet, write_sheet
from skilltax.stats.kappa import FEWEST_FOR_INTERVAL, Agreement, cohen
from skilltax.study.explanations import MECHANISMS, Explanation, read_explanations
from skilltax.study.store import Study
from skilltax.views import blocks
from skilltax.views.blocks import Block

_KEYS = (JUDGE, "sandbox", "executor", "budget", "provider")


@dataclass(frozen=True, repr=False)
class RecodeResult(Result):
    coder: str
    labels: Literal["sheet", "model-labelled"]
    explained: int
    ran: int
    agreement: Agreement
    rows: list[dict[str, Any]]
    warnings: list[str]

    def _document(self) -> dict[str, Any]:
        about = {"coder": self.coder, "labels": self.labels, "explained": self.explained}
        sizes = {"sampled": len(self.rows), "ran": self.ran}
        return about | sizes | _figures(self.agreement, self.rows) | {"warnings": self.warnings}

    def outline(self) -> Iterator[Block]:
        return _outline(self.agreement, self.rows, self.coder, self.explained, self.warnings)


@dataclass(frozen=True, repr=False)
class SheetResult(Result):
    sheet: str
    sampled: int

    def _document(self) -> dict[str, Any]:
        return asdict(self)

    def outline(self) -> Iterator[Block]:
        yield blocks.Paragraph(
            f"Wrote {count(self.sampled, 'regression')} to {self.sheet}. Have someone who has not "
            "seen the first labels fill in its label column, then give it to recode with --labels."
        )


def recode(
    source: PathLike,
    *overrides: str,
    share: float = 0.2,
    seed: int = 0,
    export: PathLike | None = None,
    labels: PathLike | None = None,
    on_event: Listener | None = None,
) -> RecodeResult | SheetResult:
    """Check the mechanisms that `explain` named against a blinded second coder.

    Args:
        source: The study.
        overrides: The model that codes, as in `judge=codex`, or where the tasks are.
        share: The share of the regressions to sample. At least 10 are taken.
        seed: Draws the sample.
        export: Write a sheet here for a person to label, and ask no model.
        labels: Read that sheet, filled in.
        on_event: Gets each message, and the progress of the trials.

    Raises:
        InputError: Nothing has been explained, or no coder is named.
        Stopped: It ended early. Its `result` has what was found, and the same call resumes.
    """
    if not 0 < share <= 1:
        raise InputError(f"--share is {share:g}. Give a share above 0 and up to 1, such as 0.2.")
    if (export and labels) or (labels and any(not _is_path(line) for line in overrides)):
        raise InputError("Choose one of judge=, --export and --labels. Each is a command apart.")
    study = Study(named_study(source).absolute())
    explained = read_explanations(study.folder, study.manifest)
    if not explained:
        raise InputError(
            f"{study.folder} has no explained regression that is current. If it has regressions, "
            "run skilltax explain first."
        )
    chosen, totals, cautions = sample(explained, share, seed), RunTotals(), []
    if export:
        with report_progress(on_event):
            return _export(expanded(Path(export)), study, chosen, overrides)
    if labels:
        by_id = {item_id(one): one for one in explained}
        coded = read_sheet(expanded(Path(labels)), by_id)
        if coded.keys() != set(map(item_id, chosen)):
            cautions.append(
                f"The sheet's rows are not the sample of --share {share:g} --seed {seed}. If rows "
                "were added or removed, kappa may not hold for the other regressions."
            )
        chosen = [by_id[name] for name in coded]
        coder = f"the labels in {labels}"
    else:
        with report_progress(on_event):
            coded, model, totals = _by_model(study, chosen, overrides)
        coder = f"{model} (model-labelled)"
        if is_scripted(model):
            cautions.append("The model was scripted, so its labels say nothing of the rules.")
    rows = [_row(one, coded[item_id(one)]) for one in chosen]
    found = cohen([(row["first"], row["second"]) for row in rows if row["second"]])
    cautions += _cautions(found, len(rows))
    kind: Literal["sheet", "model-labelled"] = "sheet" if labels else "model-labelled"
    result = RecodeResult(coder, kind, len(explained), totals.ran, found, rows, cautions)
    raise_if_stopped(totals, result)
    return result


def _is_path(override: str) -> bool:
    """Whether it says where the tasks are."""
    return override.lstrip("+~").startswith(("benchmark", "data"))


def _export(
    path: Path, study: Study, chosen: Sequence[Explanation], overrides: Sequence[str]
) -> SheetResult:
    if not all(map(_is_path, overrides)):
        raise InputError("--export is for a person, and runs no model. Remove the overrides.")
    write_sheet(path, _items(study, chosen, overrides))
    return SheetResult(str(path), len(chosen))


def _items(study: Study, chosen: Sequence[Explanation], overrides: Sequence[str]) -> list[Item]:
    tasks: dict[tuple[str, str], Task] = {}
    for name in dict.fromkeys(one.benchmark for one in chosen):
        if not study.manifest.benchmarks[name].config:
            continue  # imported, so its traces hold all that is known of its tasks
        try:
            found = tasks_as_run(study, name, list(filter(_is_path, overrides)))
            tasks |= {(name, task.id): task for task in found.values()}
        except InputError as error:
            say(f"warning: {error} The coder sees only what the traces show of them.")
    return list(map(Records(study, tasks).item, chosen))


def _by_model(
    study: Study, chosen: Sequence[Explanation], overrides: Sequence[str]
) -> tuple[dict[str, Coded], str, RunTotals]:
    values = _values(study, chosen[0].benchmark, [o for o in overrides if not _is_path(o)])
    stack = stack_of(values, JUDGE, JUDGE)
    if stack.pin.simulated:
        raise InputError("judge=simulated cannot read a trace. Name a real model's stack.")
    items = _items(study, chosen, overrides)
    with open_session(study.folder) as session:
        coded = ask_model(session, stack, rules_of(values, [], study.folder), items)
        rows = session.study.trials.read(["stack_digest", "task", "model"])
    own = rows.filter(rows["stack_digest"] == stack.digest, rows["task"].is_in(list(coded)))
    served = ", ".join(sorted(own["model"].drop_nulls().unique()))
    say_totals(session.totals)
    coder = f"{served or stack.pin.model or 'unknown model'} on {stack.harness_name}"
    return coded, coder, session.totals


def _values(study: Study, benchmark: str, overrides: Sequence[str]) -> Values:
    composer = Composer()
    stored = study.manifest.benchmarks[benchmark].config or composer.compose([])[0].values
    groups_first = sorted(overrides, key=lambda line: "." in line.partition("=")[0])
    values = composer.amend(stored, groups_first, _KEYS)
    if TARGET not in section(values, JUDGE):
        raise InputError(
            "Name the second coder: a model, as in judge=codex judge.model=NAME, or a person, "
            "with --export sheet.csv and then --labels sheet.csv."
        )
    return values


def _row(one: Explanation, coded: Coded) -> dict[str, Any]:
    names = one.model_dump(include={"stack", "benchmark", "control", "treatment", "task"})
    labels = {"first": one.mechanism, "second": coded.label, "note": coded.note}
    return {"id": item_id(one), **names, **labels}


def _differing(rows: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return [row for row in rows if row["second"] not in (None, row["first"])]


def _figures(found: Agreement, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    low, high = found.interval or (None, None)
    cells = sorted(found.confusion.items())
    return {
        "n": found.n,
        "missing": len(rows) - found.n,
        "agreement": found.observed,
        "kappa": found.kappa,
        "ci_low": low,
        "ci_high": high,
        "confusion": [{"first": a, "second": b, "count": n} for (a, b), n in cells],
        "disagreements": _differing(rows),
        "regressions": rows,
    }


def _cautions(found: Agreement, sampled: int) -> Iterator[str]:
    if found.n < sampled:
        yield f"Missing, and in no figure: {sampled - found.n:,} of the {sampled:,} second labels."
    if not found.n:
        return
    if found.kappa is None:
        yield "Kappa is undefined: both coders gave one label to all, as chance alone would."
    elif found.n < FEWEST_FOR_INTERVAL:
        yield (
            f"With {count(found.n, 'regression')}, one label can move kappa a long way. An "
            f"interval needs {FEWEST_FOR_INTERVAL}: raise --share if there are more."
        )
    elif found.interval is None:
        yield "These labels show no spread to make an interval of. That is not certainty."
    sides = [{pair[side] for pair in found.confusion} for side in (0, 1)]
    if found.kappa is not None and 1 in map(len, sides):
        yield "One coder gave one label to all, which makes kappa 0 however often the two agree."


def _outline(
    found: Agreement,
    rows: Sequence[Mapping[str, Any]],
    coder: str,
    explained: int,
    cautions: Sequence[str],
) -> Iterator[blocks.Block]:
    kappa = "undefined" if found.kappa is None else f"{found.kappa:.2f}"
    if found.interval:
        kappa += " (approximate 95% interval {:.2f} to {:.2f})".format(*found.interval)
    yield blocks.Paragraph(f"Cohen's kappa is {kappa}, with n = {found.n:,}.", lead=True)
    differing = _differing(rows)
    agreed = f"{found.n - len(differing):,} of {found.n:,} ({found.observed or 0:.0%})"
    yield blocks.Facts(
        [
            ("Coders", f"the rules, and {coder}"),
            ("Sample", f"{len(rows):,} of {count(explained, 'explained regression')}"),
            ("Raw agreement", agreed if found.n else number(None)),
        ]
    )
    if used := [m for m in MECHANISMS if any(m in pair for pair in found.confusion)]:
        yield blocks.Heading("Confusion table: the rules down, the second coder across")
        yield blocks.Table(
            ["", *map(str, range(1, len(used) + 1))],
            [
                [f"{n} {a}", *(str(found.confusion.get((a, b), 0)) for b in used)]
                for n, a in enumerate(used, 1)
            ],
        )
    missing = [row for row in rows if row["second"] is None]
    for title, listed in (("Disagreements", differing), ("Missing", missing)):
        if listed:
            yield blocks.Heading(title)
            header = "Task", "Comparison", "The rules", "Second coder", "Note"
            yield blocks.Table(header, list(map(_cells, listed)))
    if cautions:
        yield blocks.Heading("Cautions")
        yield blocks.Bullets(cautions)


def _cells(row: Mapping[str, Any]) -> list[str]:
    comparison = "{treatment} against {control} ({stack}, {benchmark})".format_map(row)
    return [row["task"], comparison, row["first"], row["second"] or number(None), row["note"]]
