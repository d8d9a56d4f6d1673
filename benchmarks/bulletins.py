"""Questions over tables of the U.S. Treasury Bulletin: python benchmarks/bulletins.py CORPUS OUT.

CORPUS holds OfficeQA's treasury_bulletin_YYYY_MM.txt files. The questions are model-written.
Each names its cells by line and column, and its answer is checked against them on every run.
"""

import argparse
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import yaml

Cell = tuple[int, int]
"""A line of the bulletin, from 1, and a column, where 0 is the row's label."""


@dataclass(frozen=True)
class Table:
    name: str
    bulletin: str
    lines: tuple[int, int]
    questions: list[tuple[str, str, list[Cell]]]
    """The question, its answer, and one cell to look up or two to subtract."""


# fmt: off
TABLES = [
    Table("metals-1939", "1939_08", (2174, 2185), [
        ("What was the gold stock in 1936, in millions of dollars?", "10608.4", [(2182, 1)]),
        ("What was the silver stock in 1938, in millions of dollars?", "3066.4", [(2184, 2)]),
        ("By how many millions of dollars did gold rise from 1934 to 1935?", "1259.4",
         [(2181, 1), (2180, 1)]),
    ]),
    Table("fund-1941", "1941_01", (2475, 2485), [
        ("How much was spent on travel through June 30, 1940?", "47753.95", [(2480, 1)]),
        ("How much was spent on subsistence through September 30, 1940?", "36453.78", [(2481, 2)]),
        ("Through June 30, 1940, how much more was spent on travel than on subsistence?",
         "12645.91", [(2480, 1), (2481, 1)]),
    ]),
    Table("metals-1958", "1958_10", (3097, 3110), [
        ("What was the gold stock in 1953, in millions of dollars?", "22462.8", [(3105, 1)]),
        ("What was the ratio of silver to gold and silver in 1955?", "15.3", [(3107, 3)]),
        ("By how many millions of dollars did silver rise from 1956 to 1957?", "122.1",
         [(3109, 2), (3108, 2)]),
    ]),
    Table("liabilities-1981", "1981_11", (6065, 6076), [
        ("What were total liabilities in 1974, in millions of dollars?", "9799", [(6073, 1)]),
        ("How many millions were payable in foreign currencies in 1976?", "709", [(6075, 3)]),
        ("By how many millions did total liabilities rise from 1976 to 1977?", "986",
         [(6076, 1), (6075, 1)]),
    ]),
    Table("bonds-1998", "1998_12", (2992, 3001), [
        ("What was the amount for Mexico in 1995, in millions of dollars?", "4515", [(3000, 4)]),
        ("What was the grand total in 1994, in millions of dollars?", "6109", [(2999, 1)]),
        ("By how many millions did the grand total fall from 1995 to 1996?", "524",
         [(3000, 1), (3001, 1)]),
    ]),
    Table("receipts-2011", "2011_09", (465, 480), [
        ("What were corporate income taxes in June, in billions of dollars?", "48.8", [(472, 3)]),
        ("What were excise taxes in April, in billions of dollars?", "6.3", [(476, 1)]),
        ("By how many billions did total budget receipts fall from April to May?", "114.6",
         [(480, 1), (480, 2)]),
    ]),
    Table("holdings-2011", "2011_09", (1286, 1294), [
        ("How many millions were held of the Export-Import Bank in 2007?", "4364", [(1293, 1)]),
        ("How many millions were held of the Small Business Administration in 2008?", "9463",
         [(1294, 3)]),
        ("By how many millions did the Other column rise from 2006 to 2007?", "623",
         [(1293, 4), (1292, 4)]),
    ]),
    Table("holdings-2020", "2020_12", (1802, 1812), [
        ("How many millions were held of the Railroad Retirement Board in 2018?", "3712",
         [(1810, 2)]),
        ("How many millions were held of the Export-Import Bank in 2020?", "15388", [(1812, 1)]),
        ("By how many millions did the Export-Import Bank column rise from 2016 to 2017?", "2297",
         [(1809, 1), (1808, 1)]),
    ]),
]
# fmt: on


def worked_out(lines: list[str], cells: list[Cell]) -> Decimal | None:
    try:
        first, *rest = (
            Decimal(re.sub(r"[$,\s]", "", lines[line - 1].split("|")[column + 1]))
            for line, column in cells
        )
    except (IndexError, ArithmeticError):
        return None
    return first - sum(rest)


def write(corpus: Path, out: Path, form: str = "{question}") -> None:
    """`form` makes each prompt of its `{question}` and the name of its `{file}`."""
    out.mkdir(parents=True, exist_ok=True)
    tasks = []
    for table in TABLES:
        path = corpus / f"treasury_bulletin_{table.bulletin}.txt"
        if not path.is_file():
            raise SystemExit(f"{path} does not exist. Give the folder of OfficeQA's bulletins.")
        lines = path.read_text(encoding="utf-8").split("\n")
        first, last = table.lines
        file = f"{table.name}.txt"
        (out / file).write_text("\n".join(lines[first - 1 : last]) + "\n", encoding="utf-8")
        for number, (question, answer, cells) in enumerate(table.questions, 1):
            shown = all(first <= line <= last for line, _ in cells)
            if not shown or worked_out(lines, cells) != Decimal(answer):
                raise SystemExit(f"{path} does not give {answer} for: {question}")
            tasks.append(
                {
                    "id": f"{table.name}-{number}",
                    "prompt": form.format(question=question, file=file),
                    "files": [file],
                    "answer": answer,
                    "tags": ["lookup" if len(cells) == 1 else "difference"],
                }
            )
    (out / "tasks.yaml").write_text(yaml.safe_dump({"tasks": tasks}, sort_keys=False))
    print(f"Wrote {len(tasks)} tasks to {out / 'tasks.yaml'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    write(**vars(parser.parse_args()))
