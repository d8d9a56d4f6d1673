"""Limits on input, set above real use. `docs/limits.md` states them for users."""

KB = 1024
MB = 1024 * KB

NESTING_DEPTH = 50
"""Levels in a YAML or JSON document, or in a skill's folders."""
YAML_NODES = 2_000_000
"""With aliases expanded."""

CONFIG_FILE_BYTES = 1 * MB
CONFIG_NODES = 20_000
"""In one file that Hydra reads, which is far slower than our own reader."""

TASK_FILE_BYTES = 64 * MB
TASKS = 1_000_000
TASK_INPUT_BYTES = 256 * MB
"""The files of one task."""

TABLE_BYTES = 1024 * MB
"""A results table; for a workbook, its unpacked size."""
TABLE_CELLS = 20_000_000
"""In a table that is a workbook, with the empty cells before each row's last."""

WORKBOOK_PARTS = 10_000
PACKING = 200
DENSE_BYTES = 16 * MB
"""The most of a workbook that may be packed tighter than `PACKING` to 1."""

SKILL_FILE_BYTES = 1 * MB
"""One SKILL.md."""
LIBRARY_BYTES = 256 * MB
LIBRARY_FILES = 20_000

STREAM_BYTES = 64 * MB
"""An agent's stdout, its stderr, or its trace."""
TRANSCRIPT_BYTES = 256 * MB
OUTPUT_PATH_BYTES = 1024
OUTPUT_FILE_BYTES = 256 * MB
OUTPUT_BYTES = 1024 * MB
OUTPUT_FILES = 200_000
"""What is stored of one trial's workspace."""

SWEEP_TRIALS = 10_000_000
MANIFEST_BYTES = 1024 * MB
RESERVE_BYTES = 64 * MB
"""Held on a study's disk while trials run, for those in flight when it fills."""
