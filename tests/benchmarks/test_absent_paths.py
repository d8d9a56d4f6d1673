"""A path that leads nowhere is bad input, to every loader."""

from pathlib import Path

import pytest

from skilltax.benchmarks.evals import find_evals
from skilltax.benchmarks.evals.triggers import TriggerCases
from skilltax.benchmarks.officeqa import OfficeQa
from skilltax.benchmarks.probes import ProbeBank
from skilltax.benchmarks.repos import find_commit
from skilltax.benchmarks.spreadsheetbench import SpreadsheetBench
from skilltax.core import InputError

from helpers import write_skill

UNKNOWN = "~no-such-user/data"


@pytest.mark.parametrize("benchmark_type", [OfficeQa, ProbeBank, SpreadsheetBench])
def test_the_home_of_an_unknown_user(benchmark_type):
    with pytest.raises(InputError, match=f"{UNKNOWN} does not exist"):
        benchmark_type(UNKNOWN).load()


def test_a_repo_in_the_home_of_an_unknown_user(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        find_commit(tmp_path, UNKNOWN, "main")


def test_an_absent_file_of_trigger_cases(tmp_path):
    write_skill(tmp_path, "sums")
    with pytest.raises(InputError, match=r"cases\.json does not exist"):
        TriggerCases(tmp_path, tmp_path / "cases.json").load()


def test_evals_behind_a_broken_link(tmp_path):
    (write_skill(tmp_path, "sums") / "evals.json").symlink_to(Path("gone.json"))
    with pytest.raises(InputError, match=r"evals\.json does not exist"):
        find_evals([tmp_path])
