"""Divergences between two runs without a skill, beside those between runs with and without it.

Usage: python benchmarks/divergences.py FOLDER

FOLDER holds transcripts as <task>/<condition>/<repeat>.jsonl. The control's condition is `none`.
"""

import random
import sys
import time
from collections import defaultdict
from itertools import combinations, product
from pathlib import Path
from statistics import mean, median

from skilltax.behaviour.alignment import align
from skilltax.behaviour.phases import Action, actions_of
from skilltax.core import Step, ToolCall, Trace
from skilltax.traces.detect import read_transcript

CONTROL = "none"
STEPS = 2000


def counts(folder: Path) -> dict[str, list[int]]:
    """For each condition, the divergences of every pair of its runs with a control's."""
    found: dict[str, list[int]] = defaultdict(list)
    for task in sorted(path.parent for path in folder.glob(f"*/{CONTROL}")):
        runs: dict[str, list[list[Action]]] = defaultdict(list)
        for path in sorted(task.glob("*/*.jsonl")):
            runs[path.parent.name].append(actions_of(read_transcript(path)[1].trace))
        controls = runs.pop(CONTROL, [])
        found[CONTROL] += [align(*pair).divergences for pair in combinations(controls, 2)]
        for condition, treated in runs.items():
            found[condition] += [align(*pair).divergences for pair in product(controls, treated)]
    return {condition: numbers for condition, numbers in found.items() if numbers}


def long_run(seed: int) -> Trace:
    draw = random.Random(seed)
    commands = ("cat data/{}.csv", "echo 1 > out/{}.txt", "pytest tests/test_{}.py", "ls src/{}")
    steps = []
    for number in range(STEPS):
        command = draw.choice(commands).format(draw.randrange(300))
        call = ToolCall(str(number), "Bash", {"command": command}, f"{draw.random()}\n" * 20)
        steps.append(Step("agent", "Next.", tool_calls=(call,)))
    return Trace(tuple(steps))


def main() -> None:
    if len(sys.argv) != 2 or not (found := counts(Path(sys.argv[1]))):
        sys.exit(__doc__)
    print("| `none` against | Pairs | Mean divergences | Median | Range | Pairs with any |")
    print("|---|---|---|---|---|---|")
    for condition, ns in found.items():
        cells = len(ns), f"{mean(ns):.1f}", f"{median(ns):g}", f"{min(ns)} to {max(ns)}"
        print(f"| `{condition}`", *cells, f"{sum(map(bool, ns))} |", sep=" | ")
    traces = long_run(0), long_run(1)
    start = time.process_time()
    runs = [actions_of(trace) for trace in traces]
    classed = time.process_time()
    align(*runs)
    print(
        f"\nTwo runs of {STEPS:,} steps: {classed - start:.2f} s of CPU to class, "
        f"{time.process_time() - classed:.2f} s to align."
    )


if __name__ == "__main__":
    main()
