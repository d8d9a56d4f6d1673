"""Find what an agent skill breaks, whether that is real, and which skill to remove.

Each verb of the command line is a function here. `docs/python.md` is the guide.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skilltax.analysis import Analysis as Analysis
    from skilltax.analysis import load as load
    from skilltax.cli.actions.audit import audit as audit
    from skilltax.cli.actions.build import build as build
    from skilltax.cli.actions.compare import compare as compare
    from skilltax.cli.actions.diff import diff as diff
    from skilltax.cli.actions.doctor import doctor as doctor
    from skilltax.cli.actions.explain import explain as explain
    from skilltax.cli.actions.export import export as export
    from skilltax.cli.actions.gate import gate as gate
    from skilltax.cli.actions.grade.answers import grade_answers as grade_answers
    from skilltax.cli.actions.grade.workbooks import grade_workbooks as grade_workbooks
    from skilltax.cli.actions.import_ import import_runs as import_runs
    from skilltax.cli.actions.init import init as init
    from skilltax.cli.actions.inquire import blame as blame
    from skilltax.cli.actions.inquire import confirm as confirm
    from skilltax.cli.actions.lint import lint as lint
    from skilltax.cli.actions.plan.verb import plan as plan
    from skilltax.cli.actions.prune import prune as prune
    from skilltax.cli.actions.recode import recode as recode
    from skilltax.cli.actions.regrade import regrade as regrade
    from skilltax.cli.actions.report import report as report
    from skilltax.cli.actions.sweep import run as run
    from skilltax.cli.actions.trace import trace as trace
    from skilltax.cli.actions.triggers import triggers as triggers
    from skilltax.records.errors import InputError as InputError
    from skilltax.records.errors import Stopped as Stopped
    from skilltax.records.events import Message as Message
    from skilltax.records.events import Progress as Progress

__version__ = "0.1.0"

_MODULES = {
    "run": "skilltax.cli.actions.sweep",
    "build": "skilltax.cli.actions.build",
    "plan": "skilltax.cli.actions.plan.verb",
    "report": "skilltax.cli.actions.report",
    "gate": "skilltax.cli.actions.gate",
    "compare": "skilltax.cli.actions.compare",
    "confirm": "skilltax.cli.actions.inquire",
    "blame": "skilltax.cli.actions.inquire",
    "prune": "skilltax.cli.actions.prune",
    "explain": "skilltax.cli.actions.explain",
    "diff": "skilltax.cli.actions.diff",
    "trace": "skilltax.cli.actions.trace",
    "audit": "skilltax.cli.actions.audit",
    "triggers": "skilltax.cli.actions.triggers",
    "regrade": "skilltax.cli.actions.regrade",
    "recode": "skilltax.cli.actions.recode",
    "grade_answers": "skilltax.cli.actions.grade.answers",
    "grade_workbooks": "skilltax.cli.actions.grade.workbooks",
    "import_runs": "skilltax.cli.actions.import_",
    "export": "skilltax.cli.actions.export",
    "lint": "skilltax.cli.actions.lint",
    "doctor": "skilltax.cli.actions.doctor",
    "init": "skilltax.cli.actions.init",
    "load": "skilltax.analysis",
    "Analysis": "skilltax.analysis",
    "InputError": "skilltax.records.errors",
    "Stopped": "skilltax.records.errors",
    "Message": "skilltax.records.events",
    "Progress": "skilltax.records.events",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that the command line starts quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module 'skilltax' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
