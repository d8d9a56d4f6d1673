"""The size of a sweep whose benchmark data is not there yet."""

from collections.abc import Sequence
from typing import Any

from skilltax.config.compose import Composed
from skilltax.core import NO_SKILLS
from skilltax.core.wording import count


def size_without_data(configs: Sequence[Composed]) -> str | None:
    """From `benchmark.sample`. None if no data is missing, or the config does not say."""
    nodes = [config.values.get("benchmark") for config in configs]
    sampled = [n for n in nodes if isinstance(n, dict) and isinstance(n.get("sample"), int)]
    if len(sampled) < len(nodes) or all(n.get("path", True) or "beside" in n for n in sampled):
        return None
    trials = sum(
        n["sample"] * _trials_a_task(config) for n, config in zip(sampled, configs, strict=True)
    )
    tasks = {n.get("name"): n["sample"] for n in sampled}
    stacks = {repr(config.values.get("stack")) for config in configs}
    return (
        f"With the data, the sweep has up to {count(trials, 'trial')}: "
        f"{count(sum(tasks.values()), 'task')} on {count(len(stacks), 'stack')}, in each arm and "
        "seed. Building any missing library comes on top. Narrow it with stack=, benchmark= or "
        "benchmark.sample=."
    )


def _trials_a_task(config: Composed) -> int:
    def axis(key: str) -> list[Any]:
        value = config.values.get(key)
        return value if isinstance(value, list) else [value]

    libraries = [name for name in axis("library") if name not in (None, NO_SKILLS)]
    arms = len(axis("control")) + len(libraries) * len(axis("exposure"))
    return arms * len(axis("search")) * len(axis("seed"))
