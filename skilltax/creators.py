"""The names for writing a creator of your own. See docs/build.md."""

from skilltax.experiments.building.records import Creator, Draft, Effort, Run, Signal
from skilltax.experiments.building.workshop import Workshop
from skilltax.running.procedures import Procedure, together

__all__ = ["Creator", "Draft", "Effort", "Procedure", "Run", "Signal", "Workshop", "together"]
