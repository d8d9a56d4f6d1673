"""The built-in agent on a real llama-server: python benchmarks/real_model.py CORPUS SKILLS OUT.

It runs the 24 questions of bulletins.py, whose tables the agent must open with a tool, with and
without the skills. Then it confirms what broke, and compares the study's tokens with the server's
own counters. Start the server with --metrics, and let nothing else use it meanwhile.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import bulletins
import httpx
import polars as pl

PROMPT = "Read the table in the file {file}. {question} Reply with the number alone."
COUNTERS = ("llamacpp:prompt_tokens_total", "llamacpp:tokens_predicted_total")


def server_tokens(server: str) -> list[int]:
    """The input tokens that the server has processed, cached ones aside, and those it wrote."""
    lines = httpx.get(f"{server}/metrics", trust_env=False).raise_for_status().text.splitlines()
    values = dict(line.split() for line in lines if not line.startswith("#"))
    return [round(float(values[name])) for name in COUNTERS]


def study_tokens(study: Path) -> list[int]:
    if not (table := study / "trials.parquet").exists():
        return [0, 0]
    fresh = pl.col("input_tokens") - pl.col("cached_tokens")
    return list(pl.read_parquet(table).select(fresh, "output_tokens").sum().row(0))


def skilltax(*arguments: str) -> None:
    if code := subprocess.run([sys.executable, "-m", "skilltax", *arguments]).returncode:
        raise SystemExit(code)


def main(corpus: Path, skills: Path, out: Path, server: str, overrides: list[str]) -> None:
    bulletins.write(corpus, out / "tasks", PROMPT)
    study = (out / "study").absolute()
    before = server_tokens(server), study_tokens(study)
    skilltax(
        *("stack=api", f"stack.endpoint={server}", "stack.model=local", "stack.concurrency=1"),
        *("stack.temperature=0.3", "stack.max_tokens=300", "stack.max_turns=6", "executor=local"),
        *(f"benchmark.path={out / 'tasks/tasks.yaml'}", f"library={skills}", f"study={study}"),
        *overrides,
    )
    skilltax("confirm", str(study))
    after = server_tokens(server), study_tokens(study)
    for name, old, new in zip(("server", "study"), before, after, strict=True):
        print(f"{name}: {new[0] - old[0]:,} uncached input and {new[1] - old[1]:,} output tokens")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("skills", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("overrides", nargs="*", help="More overrides, such as seed=0,1.")
    parser.add_argument("--server", default="http://127.0.0.1:8080")
    main(**vars(parser.parse_args()))
