"""How well confirm, blame and prune find planted harm. Every figure is simulated.

Usage: python benchmarks/designs.py [confirm|null|blame|prune]... [--studies N]
"""

import argparse
import random
from collections import Counter, defaultdict

import polars as pl
from worlds import SKILLS, run, task_ids, true_changes, world

from skilltax.engine.session import open_session
from skilltax.harnesses.simulated import Effect
from skilltax.stats.fisher import Passes, one_sided_p
from skilltax.stats.multiplicity import adjust
from skilltax.stats.pairs import pair_tasks

TASKS, HARMED, HELPED = 392, 20, 30


def confirmed(study: dict) -> set[str]:
    return {row["task"] for row in study["tasks"] if row["verdict"] == "confirmed"}


def tested_on_every_task(seeds: int) -> set[str]:
    trials = pl.read_parquet("out/trials.parquet").filter(pl.col("seed") < seeds, stream="sweep")
    pairs = pair_tasks(trials, "none", "lib")
    counts = pairs.select("control_sum", "treatment_sum").iter_rows()
    ps = adjust([one_sided_p(Passes(c, seeds), Passes(t, seeds)) for c, t in counts], "bh")
    return {task for task, p in zip(pairs["task"], ps, strict=True) if p <= 0.1}


def confirm(studies: int) -> None:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for number in range(studies):
        ids = task_ids(TASKS, number)
        harmed = set(ids[:HARMED])
        effects = [
            Effect(tuple(ids[:HARMED])),
            Effect(tuple(ids[HARMED : HARMED + HELPED]), 0.1, 0.9),
        ]
        named = {}
        with world(number, TASKS, effects, SKILLS[:1]) as sweep:
            (one,) = run(*sweep)["comparisons"]
            named["One run, every flip believed"] = {t["task"] for t in one["regressed"]}, 2 * TASKS
            for seeds in (1, 2):
                run(*sweep, f"seed=range({seeds})")
                found = run("confirm", "out")
                name = f"{seeds} seed{'s' * (seeds > 1)}, then confirm"
                named[name] = confirmed(found), 2 * TASKS * seeds + found["trials"]
            run(*sweep, "seed=range(10)")
            for seeds in (5, 10):
                named[f"{seeds} seeds for all"] = tested_on_every_task(seeds), 2 * TASKS * seeds
        for name, (tasks, trials) in named.items():
            totals[name].update(right=len(tasks & harmed), named=len(tasks), trials=trials)
    print("| Design | Harmed tasks found | False share | Trials |\n|---|---|---|---|")
    for name, t in totals.items():
        false = f"{1 - t['right'] / t['named']:.1%}" if t["named"] else "none named"
        print(
            f"| {name} | {t['right'] / HARMED / studies:.1%} | {false} | "
            f"{t['trials'] / studies:,.0f} |"
        )


def null(studies: int) -> None:
    alarms = 0
    for number in range(studies):
        with world(number, TASKS, [], SKILLS[:1]) as sweep:
            run(*sweep, "seed=0,1")
            alarms += bool(confirmed(run("confirm", "out")))
    print(f"No effect: {alarms} of {studies} studies confirmed anything.")


def blame(studies: int) -> None:
    """One planted task a study, so that no search is helped by another's result."""
    print("| Planted | Confirmed tasks | Right | Wrong skill | Right channel | Trials a task |")
    print("|---|---|---|---|---|---|")
    plans = {
        "One body": (1, "body", 0.1, studies),
        "One description": (1, "description", 0.1, studies // 3),
        "Two skills together": (2, "body", 0.1, studies // 3),
        "Bulk": (0, "bulk", 0.1, studies // 3),
    }
    for name, (count, through, after, repeats) in plans.items():
        t: Counter[str] = Counter()
        for number in range(repeats):
            culprits = sorted(random.Random(number).sample(SKILLS, count))
            effect = Effect(("task-0",), 0.9, after, tuple(culprits), through)
            with world(number, 1, [effect]) as sweep:
                run(*sweep, "seed=0,1")
                found = run("blame", "out")
            for row in found["tasks"]:
                right = row["blame"] == "resolved" and row["culprits"] == culprits
                t.update(tasks=1, right=right, wrong=bool(set(row["culprits"]) - set(culprits)))
                t.update(channel=right and row["channel"] == through, trials=found["trials"])
        shares = " | ".join(f"{t[key] / t['tasks']:.1%}" for key in ("right", "wrong", "channel"))
        print(f"| {name} | {t['tasks']} | {shares} | {t['trials'] / t['tasks']:.1f} |")
    print(no_culprit(studies))


def no_culprit(tasks: int) -> str:
    """Coin-flip tasks that were confirmed by mistake. They are forced here, being rare."""
    from skilltax.api.investigate import choose_comparisons, each_benchmark
    from skilltax.experiments.investigation import Investigation
    from skilltax.study.findings import Finding
    from skilltax.study.store import study_path

    ids = task_ids(tasks, 0)
    counts = dict.fromkeys(("control_passes", "control_trials", "treatment_trials"), 8)
    with world(0, tasks, [Effect(tuple(ids), 0.5, 0.5)]) as sweep:
        run(*sweep)
        with open_session(study_path("./out")) as session:
            for cases in each_benchmark(session, choose_comparisons(session.study, ()), ()):
                names = dict(
                    zip(("stack", "benchmark", "control", "treatment"), cases[0].names, strict=True)
                )
                mistake = {
                    "content": "",
                    "direction": "regression",
                    "verdict": "confirmed",
                    "p": 0,
                    "treatment_passes": 0,
                }
                blamed = Investigation(session, cases).blame(
                    [Finding(task=t, **names, **counts, **mistake) for t in ids]
                )
    invented = sum(bool(finding.cause.culprits) for finding in blamed)
    bulk = sum(finding.cause.channel == "bulk" for finding in blamed)
    return f"No culprit: a skill was named for {invented} of {tasks} tasks, and bulk for {bulk}."


def prune(studies: int) -> None:
    t: Counter[str] = Counter()
    for number in range(studies):
        ids, skills = task_ids(TASKS, number), random.Random(number).sample(SKILLS, 10)
        effects = [Effect(tuple(ids[5 * n : 5 * n + 5]), skills=(skills[n],)) for n in range(4)]
        effects += [
            Effect(tuple(ids[5 * n : 5 * n + 5]), 0.1, 0.9, (skills[n],)) for n in range(4, 10)
        ]
        with world(number, TASKS, effects) as sweep:
            run(*sweep, "seed=0,1")
            t["trials"] += run("prune", "out", "--out", "pruned")["trials"]
            for library in ("lib", "pruned"):
                changes = true_changes(number, effects, library).values()
                t[f"{library} gains"] += sum(change > 0 for change in changes)
                t[f"{library} harms"] += sum(change < 0 for change in changes)
    print(
        f"Prune: {t['pruned gains'] / t['lib gains']:.1%} of gains kept, "
        f"{1 - t['pruned harms'] / t['lib harms']:.1%} of regressions removed, "
        f"{t['trials'] / studies:,.0f} trials, over {studies} studies."
    )


PARTS = {"confirm": (confirm, 40), "null": (null, 100), "blame": (blame, 150), "prune": (prune, 10)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--studies", type=int)
    options = parser.parse_args()
    for part in options.parts or PARTS:
        measure, studies = PARTS[part]
        measure(options.studies or studies)
