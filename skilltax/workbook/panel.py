"""Several engines' results for one workbook, each asked at most once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from skilltax.core import InputError
from skilltax.workbook.compare import GradedCell, close
from skilltax.workbook.extract import Extract
from skilltax.workbook.values import Cell, Flaw, Unknown, Value
from skilltax.workbook.workers import Caps, Failed

LAYER, LIBREOFFICE = "formulas", "libreoffice"
QUICK_ENGINES = (LAYER, "formualizer")
PIP_ENGINES = (*QUICK_ENGINES, "ironcalc")

_IRONCALC_SHARE = 0.1
"""Of the timeout. It is either quick or very slow, and every wrong formula has to wait for it."""


class Panel:
    """An output's panel is given the `golden`, and heeds the flaws that only the output has."""

    def __init__(self, data: bytes, extract: Extract, caps: Caps, golden: bytes = b"") -> None:
        self.extract = extract
        self.asked: dict[str, Mapping[Cell, Value | Unknown]] = {}
        self._data = data
        self._caps = caps
        self._golden = golden

    def ask(self, engine: str) -> Mapping[Cell, Value | Unknown]:
        if engine not in self.asked:
            try:
                self.asked[engine] = self._results(engine)
            except (Failed, InputError) as error:
                self.asked[engine] = dict.fromkeys(self.extract.live, Unknown(str(error)))
        return self.asked[engine]

    def _results(self, engine: str) -> Mapping[Cell, Value | Unknown]:
        """Only the layer can be made to fail where Excel does. The others may forgive a flaw."""
        cells, caps = self.extract.live, self._caps
        if engine == LAYER and self.flaws:
            return caps.run(_compute_flawed, self._data, self._golden, cells)
        if engine == "ironcalc":
            caps = replace(caps, timeout_sec=caps.timeout_sec * _IRONCALC_SHARE)
        sound = [cell for cell in cells if cell not in self.flaws]
        results = caps.run(_compute, engine, self._data, sound) if sound else {}
        return {**results, **{cell: Unknown(flaw.reason) for cell, flaw in self.flaws.items()}}

    def answer(self, engine: str, cell: Cell) -> GradedCell | None:
        """The cell as the engine computes it, if it can."""
        value = self.ask(engine)[cell]
        return None if isinstance(value, Unknown) else self.extract.at(cell).holding(value)

    def answers(self, cell: Cell) -> dict[str, GradedCell]:
        """From the engines that were asked so far."""
        return {name: entry for name in self.asked if (entry := self.answer(name, cell))}

    def why_unknown(self, cell: Cell) -> str:
        if cell in self.volatile:
            return f"it depends on {self.volatile[cell]}"
        if cell in self.flaws:
            return self.flaws[cell].reason
        results = {engine: results[cell] for engine, results in self.asked.items()}
        failures = [f"{name}: {r.reason}" for name, r in results.items() if isinstance(r, Unknown)]
        return "; ".join(failures) if len(failures) == len(results) else "the engines are in doubt"

    @cached_property
    def flaws(self) -> Mapping[Cell, Flaw]:
        cells = self.extract.live
        if not cells or not self._golden:
            return {}
        try:
            return self._caps.run(_flaws, self._data, self._golden, cells)
        except (Failed, InputError):
            return {}

    @cached_property
    def volatile(self) -> Mapping[Cell, str]:
        """The cells that can change with no edit, each with the function that makes it so."""
        try:
            return self._caps.run(_volatile, self._data, self.extract.live)
        except (Failed, InputError):
            return dict.fromkeys(self.extract.live, "formulas that could not be read")

    @cached_property
    def matching(self) -> Collection[Cell]:
        """The cells that depend on a lookup, or on COUNTIF or its kin."""
        try:
            return self._caps.run(_matching, self._data, self.extract.live)
        except (Failed, InputError):
            return set(self.extract.live)

    def notes(self) -> list[str]:
        formulas = sorted({self.extract.at(cell).formula or "" for cell in self.extract.live})
        try:
            return self._caps.run(_notes, formulas) if formulas else []
        except Failed:
            return []


def agreed(answers: Sequence[GradedCell]) -> GradedCell | None:
    """A result that two of the answers share."""
    pairs = ((one, other) for n, one in enumerate(answers) for other in answers[n + 1 :])
    return next((one for one, other in pairs if close(one, other)), None)


# These run in a worker, and keep the engines' imports out of the driver.


def _compute(engine: str, data: bytes, cells: list[Cell]) -> Mapping[Cell, Value | Unknown]:
    from skilltax.workbook import engines

    return engines.compute(engine, data, cells)


def _flaws(data: bytes, golden: bytes, cells: list[Cell]) -> Mapping[Cell, Flaw]:
    from skilltax.workbook import engines

    return engines.flawed(data, golden, cells)


def _compute_flawed(
    data: bytes, golden: bytes, cells: list[Cell]
) -> Mapping[Cell, Value | Unknown]:
    from skilltax.workbook import engines

    return engines.compute_flawed(data, golden, cells)


def _volatile(data: bytes, cells: list[Cell]) -> Mapping[Cell, str]:
    from skilltax.workbook import engines

    return engines.volatile(data, cells)


def _matching(data: bytes, cells: list[Cell]) -> Mapping[Cell, str]:
    from skilltax.workbook import engines

    return engines.matching(data, cells)


def _notes(formulas: list[str]) -> list[str]:
    from skilltax.workbook import engines

    return engines.prefix_notes(formulas)
