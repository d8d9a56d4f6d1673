"""A skill's own evals as tasks: evals.json, eval.yaml and folders of cases."""

from skilltax.benchmarks.evals.claude import is_suite
from skilltax.benchmarks.evals.dialects import is_evals
from skilltax.benchmarks.evals.find import find_evals
from skilltax.benchmarks.evals.load import load_evals

__all__ = ["find_evals", "is_evals", "is_suite", "load_evals"]
