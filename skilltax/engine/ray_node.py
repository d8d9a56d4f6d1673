"""The driver's view of one node's actor. Nothing here waits for an answer."""

from collections import deque
from typing import Any

from skilltax.core import InputError
from skilltax.engine.node_setup import Need, NodeSetup, Port, RemoteSteps
from skilltax.engine.ray_actor import start_actor
from skilltax.engine.trials import Trial
from skilltax.engine.worker import Finished, Notice, Packer

_POLL_SEC = 5.0

GREETING = None
"""In place of a need: what a node must pass to run anything at all."""


class Node:
    def __init__(self, ray_id: str, name: str, cpus: float, cargo: NodeSetup) -> None:
        self.ray_id, self.name, self._cpus, self._cargo = ray_id, name, cpus, cargo
        self.actor = start_actor(ray_id)
        self.calls: list[Any] = []
        """Those that are yet to be answered."""
        self.running: dict[str, Trial] = {}
        self.queued: list[tuple[Trial, list[Need]]] = []
        """Placed here, and not yet sent."""
        self.refused: dict[Need | None, str] = {}
        self._met: set[Need | None] = set()
        self._port = Port(self.actor)
        self._errands: deque[tuple[Need | None, RemoteSteps]] = deque()
        self._asked: set[Need] = set()
        self._packer = Packer()
        self._turn = 0
        self._poll = self._step = None
        self._errands.append((GREETING, cargo.greet(self._port)))
        self._advance()

    @property
    def starting(self) -> bool:
        return GREETING not in self._met and GREETING not in self.refused

    @property
    def load(self) -> float:
        return (len(self.running) + len(self.queued) + 1) / self._cpus

    def may_take(self, needs: list[Need]) -> bool:
        return GREETING in self._met and self.refused.keys().isdisjoint([GREETING, *needs])

    def take(self, trial: Trial, needs: list[Need]) -> None:
        self.queued.append((trial, needs))
        for need in needs:
            if need not in self._asked:
                self._asked.add(need)
                errand = self._cargo.settle(self._port, need.settler)
                self._errands.append((need, errand))
                if self._step is None:
                    self._advance()

    def give_back(self) -> list[Trial]:
        """The queued trials that it turned out to be unfit for."""
        unfit = [trial for trial, needs in self.queued if not self.may_take(needs)]
        self.queued = [(trial, needs) for trial, needs in self.queued if self.may_take(needs)]
        return unfit

    def flush(self) -> None:
        """At most one call, which starts the trials that are ready and asks for results."""
        ready = [trial for trial, needs in self.queued if self._met.issuperset(needs)]
        if not ready and (self._poll is not None or not self.running):
            return
        self.running.update((trial.key, trial) for trial in ready)
        self.queued = [entry for entry in self.queued if entry[0].key not in self.running]
        orders, parts = self._packer.pack(ready)
        wait_sec = _POLL_SEC if self._poll is None else None
        call = self.actor.exchange.remote(self._turn, orders, self._cargo.pickled(parts), wait_sec)
        self._turn += 1
        self.calls.append(call)
        if self._poll is None:
            self._poll = call

    def answered(self, call: Any) -> list[Notice | Finished]:
        """Take in the answer to one of `calls`. Raises `RayError` if the actor is lost."""
        import ray

        self.calls.remove(call)
        if call == self._step:
            try:
                answer = ray.get(call)
            except ray.exceptions.RayTaskError as error:
                self._advance(error=error.cause)
            else:
                self._advance(answer)
            return []
        batch: list[Notice | Finished] = ray.get(call)
        if call == self._poll:
            self._poll = None
        for heard in batch:
            if isinstance(heard, Finished):
                del self.running[heard.key]
        return batch

    def _advance(self, answer: object = None, error: BaseException | None = None) -> None:
        """Make the next call of the first errand that has one."""
        self._step = None
        while self._errands and self._step is None:
            need, errand = self._errands[0]
            try:
                self._step = errand.throw(error) if error else errand.send(answer)
                self.calls.append(self._step)
                return
            except StopIteration:
                self._met.add(need)
            except Exception as failure:  # a plugin's own code may raise anything
                kind = "" if isinstance(failure, InputError) else f"{type(failure).__name__}: "
                self.refused[need] = f"{kind}{failure}"
            self._errands.popleft()
            answer = error = None
