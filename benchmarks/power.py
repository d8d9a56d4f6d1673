"""Set the power that `plan` predicts beside what simulated studies then show.

python benchmarks/power.py [--studies 1000] [--pilots 40]
"""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl

from skilltax.core import Arm, Skill
from skilltax.harnesses.simulated import SimulatedHarness
from skilltax.stats.pairs import complete
from skilltax.stats.permutation import permutation_p
from skilltax.stats.power import Spread, power, spread_of

ARMS = Arm("none"), Arm("library", (Skill("a", "a", "", "", ()),))
POOL = 20_000
PILOT_SEEDS = 2


@dataclass(frozen=True)
class Design:
    tasks: int
    seeds: int
    lift: float
    harmed: float = 0.0
    alpha: float = 0.05


DESIGNS = [
    Design(20, 1, 0.40),
    Design(20, 3, 0.24),
    Design(50, 1, 0.20),
    Design(50, 5, 0.12),
    Design(100, 1, 0.08),
    Design(100, 1, 0.16),
    Design(100, 3, 0.10),
    Design(400, 1, 0.06),
    Design(400, 2, 0.06, alpha=0.05 / 18),
    Design(100, 1, 0.16, harmed=0.05),
    Design(400, 3, 0.05, harmed=0.05),
]


class World:
    """The simulated harness's tasks. Each study draws its own from them."""

    def __init__(self, design: Design) -> None:
        harness = SimulatedHarness(harmed=design.harmed, helped=design.harmed + design.lift / 0.8)
        self.chances = np.array([[harness.chance(str(n), a) for a in ARMS] for n in range(POOL)])
        self.lift = float(np.diff(self.chances).mean())
        self.design, self.random = design, np.random.default_rng(0)

    def study(self, seeds: int) -> pl.DataFrame:
        tasks = self.design.tasks
        passes = self.random.binomial(seeds, self.random.choice(self.chances, tasks))
        sums = {
            "task": np.arange(tasks),
            "control_sum": passes[:, 0],
            "treatment_sum": passes[:, 1],
        }
        return pl.DataFrame(sums).with_columns(control_n=seeds, treatment_n=seeds)

    def shown(self, studies: int) -> float:
        found = 0
        for _ in range(studies):
            both = complete(self.study(self.design.seeds))
            gained = both["treatment_sum"].sum() > both["control_sum"].sum()
            found += gained and permutation_p(both)[0] <= self.design.alpha
        return found / studies

    def predicted(self, spread: Spread) -> float:
        return power(spread, self.lift, self.design.tasks, self.design.seeds, self.design.alpha)

    def piloted(self, pilots: int) -> list[float]:
        return [self.predicted(spread_of(self.study(PILOT_SEEDS))) for _ in range(pilots)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--pilots", type=int, default=40)
    args = parser.parse_args()
    print("| Tasks | Seeds | Lift | Harmed | Alpha | Shown | No pilot | Pilot | Pilots within 5 |")
    print("|---" * 9 + "|")
    for d in DESIGNS:
        world = World(d)
        shown, piloted = world.shown(args.studies), np.array(world.piloted(args.pilots))
        near = (abs(piloted - shown) <= 0.05).mean()
        shares = shown, world.predicted(Spread()), np.median(piloted), near
        design = d.tasks, d.seeds, f"{100 * world.lift:.1f}", f"{d.harmed:.0%}", f"{d.alpha:.2g}"
        print("|", " | ".join([*map(str, design), *(f"{s:.0%}" for s in shares)]), "|", flush=True)


if __name__ == "__main__":
    main()
