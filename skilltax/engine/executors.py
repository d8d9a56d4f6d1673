"""The executor protocol, and the executor that runs trials in the driver's own process."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from skilltax.engine.trials import Trial
from skilltax.engine.worker import Finished, Notice, Packer, Worker


class Pool(Protocol):
    """A started executor."""

    def submit(self, trials: Sequence[Trial]) -> None:
        """Start all of these trials now."""

    def collect(self, timeout_sec: float) -> list[Notice | Finished]:
        """What running trials said, and those that finished. Each comes back exactly once."""

    def answer(self, permits: Sequence[tuple[str, bool]]) -> None:
        """Answer the notices that asked, by their trials' keys."""


class Executor(Protocol):
    def start(self) -> AbstractContextManager[Pool]:
        """Nothing is left running on exit."""


@dataclass(frozen=True)
class LocalExecutor:
    @contextmanager
    def start(self) -> Iterator[Pool]:
        worker = Worker()
        try:
            yield _LocalPool(worker, Packer())
        finally:
            worker.close()


@dataclass(frozen=True)
class _LocalPool:
    worker: Worker
    packer: Packer

    def submit(self, trials: Sequence[Trial]) -> None:
        self.worker.submit(*self.packer.pack(trials))

    def collect(self, timeout_sec: float) -> list[Notice | Finished]:
        return self.worker.collect(timeout_sec)

    def answer(self, permits: Sequence[tuple[str, bool]]) -> None:
        self.worker.answer(permits)
