"""When a study cannot be written, keep the trials that are already paid for."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from skilltax.core import Stopped, limits
from skilltax.engine.recording import record_trials
from skilltax.engine.trials import Trial
from skilltax.engine.worker import Finished
from skilltax.study.artifacts import trial_folder
from skilltax.study.store import StudyWriter, cannot_write

FinishedTrial = tuple[Trial, Finished]

_AMPLE_BYTES = 1024 * limits.MB
_SAMPLED = 8


def check_room(study: StudyWriter, starting: int) -> None:
    """Refuse to pay for trials that, to judge by the latest, could not be stored."""
    if (free := shutil.disk_usage(study.folder).free) >= _AMPLE_BYTES:
        return
    latest = study.trials.read(["time"]).top_k(_SAMPLED, by="time")["key"]
    sizes = [
        sum(path.lstat().st_size for path in trial_folder(study.folder, key).rglob("*"))
        for key in latest
    ]
    if (needed := 2 * starting * max(sizes, default=0)) > free:  # the reserve takes half
        raise Stopped(
            f"The disk of the study {study.folder} has {free // limits.KB:,} KB free, and the next "
            f"trials need about {needed // limits.KB:,}. None was started. Make room, then repeat "
            "the command to go on."
        )


@contextmanager
def reserving(folder: Path) -> Iterator[None]:
    """Hold room on the folder's disk, in a file with no name, which a kill cannot leave behind."""
    with ExitStack() as held:
        with suppress(OSError, AttributeError):  # not every system can
            room = min(limits.RESERVE_BYTES, shutil.disk_usage(folder).free // 2)
            file = held.enter_context(tempfile.TemporaryFile(dir=folder, prefix="."))
            os.posix_fallocate(file.fileno(), 0, room)
        yield


def rescue(
    study: StudyWriter,
    error: OSError,
    in_hand: Sequence[FinishedTrial],
    arriving: Iterable[FinishedTrial],
) -> Stopped:
    """Store each trial that fits, once the reserve is given up. Grades can be made again."""
    # A failed append may have left whole rows, and their files must stay as they are.
    journalled = set(study.trials.read(["time"]).select("key", "time").iter_rows())
    unsaved = [paid for paid in in_hand if (paid[1].key, paid[1].started) not in journalled]
    for trial, _ in unsaved:  # half-written, and no attempt of its own
        shutil.rmtree(trial_folder(study.folder, trial.key), ignore_errors=True)
    lost = sum(not _saved(study, paid) for batch in (unsaved, arriving) for paid in batch)
    return cannot_write(study.folder, error, lost)


def _saved(study: StudyWriter, paid: FinishedTrial) -> bool:
    trial, finished = paid
    try:
        record_trials(study, [paid])
    except OSError:
        times = study.trials.read(["time"]).filter(key=trial.key)["time"]
        if finished.started in times:
            return True
        shutil.rmtree(trial_folder(study.folder, trial.key), ignore_errors=True)
        return False
    return True
