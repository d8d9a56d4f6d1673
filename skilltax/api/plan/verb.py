"""The `plan` verb."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skilltax.api.plan import view
from skilltax.api.plan.build import Plan, plan_of
from skilltax.api.plan.size import size_without_data
from skilltax.api.result import PathLike, Result
from skilltax.config.compose import PRIMARY, Composer
from skilltax.core import InputError
from skilltax.views.blocks import Block


@dataclass(frozen=True, repr=False)
class PlanResult(Result):
    plan: Plan

    def _document(self) -> dict[str, Any]:
        return view.document(self.plan)

    def outline(self) -> Iterator[Block]:
        return view.outline(self.plan)


def plan(
    *overrides: str,
    lift: float | None = None,
    effect_size: float | None = None,
    build: bool = False,
    config_dir: PathLike | None = None,
    config_name: str = PRIMARY,
) -> PlanResult:
    """Count, price and size a sweep. Nothing is spent or changed.

    Args:
        overrides: Those of the sweep.
        lift: A change in pass rate, in points, that you want to be able to see.
        effect_size: The same for a score, as a paired d.
        build: Whether to plan `build`, with its usual creators.
        config_dir, config_name: As for `run`.

    Raises:
        InputError: The config is not valid, or the tasks cannot be read.
    """
    for flag, value in (("--lift", lift), ("--effect-size", effect_size)):
        if value is not None and not 0 < abs(value) <= 100:
            raise InputError(f"{flag} is {value}. Give a number from -100 to 100, other than 0.")
    composer = Composer(config_dir, config_name)
    configs = composer.compose_build(overrides) if build else composer.compose(overrides)
    try:
        return PlanResult(plan_of(configs, lift, effect_size))
    except InputError as error:
        if size := size_without_data(configs):
            raise InputError(f"{error}\n{size}") from None
        raise
