"""Every way in which a study is known to differ from the paper's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from skilltax.analysis.model import Comparison
from skilltax.analysis.paper import figures
from skilltax.analysis.paper.model import Deviation
from skilltax.analysis.settings import ReportSettings
from skilltax.analysis.verdict_wording import level
from skilltax.core.wording import count, listing, place
from skilltax.study.manifest import Manifest

_CUSTOMARY = {
    "officeqa": "the benchmark's own scorer",
    "spreadsheetbench": "the values stored in a workbook",
}
_NO_BEARING = {
    "sweep", "study", "data", "budget", "executor", "provider", "retry", "gate", "report", "hydra",
    "investigate", "stack.concurrency", "stack.key_env", "stack.price", "stack.patience_sec",
}  # fmt: skip
"""Keys and groups that change no result, or whose effect is told in full elsewhere."""
_AXES = {"stack", "benchmark", "library"}
_SNAPSHOT = re.compile(r"-\d{4}-?\d\d-?\d\d$")


class PaperMatch(NamedTuple):
    """A comparison, and the paper's names for its stack and benchmark."""

    comparison: Comparison
    stack: str
    benchmark: str


def deviations(
    matches: Sequence[PaperMatch],
    compared: int,
    manifest: Manifest | None,
    settings: ReportSettings,
) -> Iterator[Deviation]:
    comparisons = [match.comparison for match in matches]
    topics = {
        "simulated": _simulated(comparisons),
        "grid": _grid(matches, compared),
        "tasks": _tasks(matches),
        "grader": _graders(matches),
        "corpus": _corpus(matches),
        "libraries": _libraries(comparisons),
        "model": _models(matches),
        "harness": _harnesses(matches),
        "seeds": _seeds(comparisons),
        "intervals": _intervals(comparisons, settings),
        "correction": _correction(settings),
        "overrides": _overrides(manifest.command if manifest else []),
    }
    for topic, texts in topics.items():
        yield from (Deviation(topic, text) for text in dict.fromkeys(texts))


def _named(names: Iterable[str]) -> str:
    return listing(list(dict.fromkeys(names)), "and")


def _simulated(comparisons: Sequence[Comparison]) -> Iterator[str]:
    if stacks := [c.stack for c in comparisons if c.simulated]:
        yield (
            f"On {_named(stacks)} a scripted server or a simulation answered, not a model. Those "
            "figures say nothing about the paper's."
        )


def _grid(matches: Sequence[PaperMatch], compared: int) -> Iterator[str]:
    rows = len({(m.stack, m.benchmark, m.comparison.treatment) for m in matches})
    if rows < figures.ROWS:
        yield f"This report has {rows} of the paper's {figures.ROWS} comparisons."
    if others := compared - len(matches):
        yield (
            f"The paper has no row for {count(others, 'comparison')} here, by the names of the "
            "stack, the benchmark and the arms."
        )


def _tasks(matches: Sequence[PaperMatch]) -> Iterator[str]:
    for c, _, benchmark in matches:
        yield (
            f"{c.benchmark}: {count(c.all_tasks, 'task')} here, and {figures.TASKS[benchmark]} in "
            "the paper. It lists none, so even an equal count need not be the same tasks."
        )
    if short := sum(match.comparison.unpaired > 0 for match in matches):
        yield f"In {count(short, 'comparison')}, some tasks lack a usable trial and are left out."


def _graders(matches: Sequence[PaperMatch]) -> Iterator[str]:
    for c, _, benchmark in matches:
        here = (
            f"Our {c.raw.names[0]} grader stands in for that. The rest of this report uses the "
            f"corrected one, {c.raw.names[1]}."
            if c.raw
            else "Here there is one grade, which need not be that."
        )
        yield f"{c.benchmark}: the paper graded by {_CUSTOMARY[benchmark]}. {here}"


def _corpus(matches: Sequence[PaperMatch]) -> Iterator[str]:
    for c, _, benchmark in matches:
        if benchmark == "officeqa":
            yield (
                f"{c.benchmark}: the agent reads the bulletins in your corpus folder, by default "
                "as parsed text. Its format and extent are not matched to the paper's."
            )


def _libraries(comparisons: Sequence[Comparison]) -> Iterator[str]:
    built = [(c, c.library) for c in comparisons if c.library and c.library.creator]
    if built:
        made = _named(f"{c.treatment} by {library.creator}" for c, library in built)
        yield (
            f"The paper's libraries were never released. These were built anew ({made}), with "
            "our own analyst and creator prompts unless you supplied others."
        )
    if given := [c.treatment for c in comparisons if not (c.library and c.library.creator)]:
        yield (
            f"Your own folders stand for {_named(given)}. The paper built each from one stack's "
            "failures, and never released them: only the names match."
        )
    for c, library in built:
        if library.creator != (usual := figures.CREATORS[c.treatment]):
            yield f"{c.treatment} was made by {library.creator}. The paper's process is {usual}."
        if library.built_from != c.stack:
            yield (
                f"{c.treatment} on {c.stack} was built from the failures of {library.built_from}. "
                "The paper built each stack's libraries from its own."
            )
    sizes = [library.skills for _, library in built]
    if sizes and not figures.FEWEST_SKILLS <= min(sizes) <= max(sizes) <= figures.MOST_SKILLS:
        span = " to ".join(map(str, sorted({min(sizes), max(sizes)})))
        yield (
            f"Skills in a library: {span} here, and {figures.FEWEST_SKILLS} to "
            f"{figures.MOST_SKILLS} in the paper."
        )
    if unseen := [
        c for c, _ in built if c.seen_tasks is not None and len(c.seen_tasks) < c.all_tasks
    ]:
        where = _named(place(c.stack, c.benchmark).strip() for c in unseen)
        yield (
            "The paper built and measured on the same tasks. Here the builder never saw some or "
            f"all of them {where}."
        )


def _models(matches: Sequence[PaperMatch]) -> Iterator[str]:
    def plain(model: str) -> str:
        return _SNAPSHOT.sub("", model.rpartition("/")[2]).casefold().replace(".", "-")

    for c, stack, _ in matches:
        if c.pins is None:
            yield f"{c.stack}: the model is not recorded. The paper's was {figures.MODELS[stack]}."
            continue
        models = c.pins.served or [c.pins.model or "an unknown model"]
        if {plain(model) for model in models} != {plain(figures.MODELS[stack])}:
            yield f"{c.stack} ran {_named(models)}, and the paper {figures.MODELS[stack]}."


def _harnesses(matches: Sequence[PaperMatch]) -> Iterator[str]:
    pinned = [(c, stack, c.pins) for c, stack, _ in matches if c.pins]
    for c, stack, pins in pinned:
        if pins.harness != stack:
            yield f"{c.stack} ran the harness {pins.harness}, and the paper {stack}."
    if pinned:
        ran = _named(
            f"{pins.harness} {pins.harness_version[:24]} {pins.profile or ''}".strip()
            for _, _, pins in pinned
        )
        yield f"Versions, task prompts, limits and sandbox are not matched to the paper's: {ran}."


def _seeds(comparisons: Sequence[Comparison]) -> Iterator[str]:
    if any(c.repeats for c in comparisons):
        yield "The paper ran each task once in each arm. Here flips are averaged over seeds."


def _intervals(comparisons: Sequence[Comparison], settings: ReportSettings) -> Iterator[str]:
    methods = {c.passes.interval for c in comparisons if c.passes}
    if methods - {"wald"} or level(settings) != "95%":
        advice = "" if settings.interval == "wald" else " `report --interval wald` gives those."
        yield (
            f"Intervals here are {level(settings)} {', '.join(sorted(methods))}".rstrip()
            + f". The paper names Newcombe's, but its printed ones match 95% paired Wald.{advice}"
        )


def _correction(settings: ReportSettings) -> Iterator[str]:
    if (settings.correction, settings.family) != ("bonferroni", figures.ROWS):
        yield (
            f"The correction is {settings.correction} over {settings.family or 1} here, and "
            f"bonferroni over {figures.ROWS} in the paper."
        )


def _overrides(command: Sequence[str]) -> Iterator[str]:
    keys = [word.partition("=")[0].lstrip("+~") for word in command if "=" in word]
    changed = [
        key
        for key in keys
        if not key.startswith("-")
        and key not in _AXES
        and _NO_BEARING.isdisjoint({key, key.partition(".")[0]})
    ]
    if changed:
        yield f"The latest sweep's command also set {_named(changed)}."
