"""Limits on a workbook, set above real use. `docs/limits.md` states them for users."""

from skilltax.core.limits import MB

UNPACKED_BYTES = 256 * MB
GRADED_CELLS = 2_000_000
"""Graded cells that hold something, or that a formula may fill."""
