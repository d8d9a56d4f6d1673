"""The Ray executor: one long-lived, threaded actor on each node.

A Ray task for each trial would start a process for each, and tops out near 500 a second.
Actors take trials in batches and hand back whatever has finished, in one call.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from skilltax.core import InputError, Outcome
from skilltax.core.errors import Stopped
from skilltax.core.events import say
from skilltax.engine.executors import Pool
from skilltax.engine.node_setup import NodeSetup
from skilltax.engine.ray_node import GREETING, Node
from skilltax.engine.ray_session import ray_session
from skilltax.engine.schedule import TRIES
from skilltax.engine.trials import Trial
from skilltax.engine.worker import Finished, Notice

_CENSUS_SEC = 2.0
_GATHER_SEC = 20.0
"""How long the first trials wait for every actor, so that the quickest does not get them all."""
_CLOSE_SEC = 5.0


@dataclass(frozen=True)
class RayExecutor:
    address: str | None = None
    """A cluster to join. By default, a private Ray is started on this machine."""
    patience_sec: Annotated[float, Field(ge=0)] = 60
    """How long to wait for a node to join when none is left. Then the sweep stops, resumably."""

    @contextmanager
    def start(self) -> Iterator[Pool]:
        private = self.address is None  # it runs under a HOME of its own, which trials must not
        cargo = NodeSetup(shared_disk=private, home=os.environ.get("HOME") if private else None)
        with ray_session(self.address):
            pool = _RayPool(cargo, self.patience_sec)
            try:
                yield pool
            finally:
                pool.close()


class _RayPool:
    def __init__(self, cargo: NodeSetup, patience_sec: float) -> None:
        self._cargo, self._patience_sec = cargo, patience_sec
        self._nodes: dict[str, Node] = {}
        self._waiting: list[Trial] = []
        """Submitted, and on no node."""
        self._given_up: list[Finished] = []
        self._losses: Counter[tuple[str, str]] = Counter()
        """By node and trial. A dead node loses a trial once, so more means the node was alive."""
        self._false_starts: Counter[str] = Counter()
        self._lost_any = False
        self._unfit: dict[tuple[str, str], str] = {}
        """The reason, by node and what it is unfit for."""
        self._warned = 0
        self._stranded_since: float | None = None
        self._end: Exception | None = None
        """Raised once the trials that run have been handed over. No more start."""
        self._gather_until = time.monotonic() + _GATHER_SEC
        self._census_due = 0.0

    def submit(self, trials: Sequence[Trial]) -> None:
        self._waiting += trials
        self._dispatch()

    def collect(self, timeout_sec: float) -> list[Notice | Finished]:
        import ray

        self._dispatch()
        finished: list[Notice | Finished] = []
        for node, call in self._answers(0 if self._given_up else timeout_sec):
            if self._nodes.get(node.ray_id) is node:
                refusals = len(node.refused)
                try:
                    finished += node.answered(call)
                except ray.exceptions.RayError as error:
                    self._lose(node, str(error).strip().splitlines()[-1])
                if len(node.refused) > refusals:
                    self._leave_out(node)
        finished, self._given_up = [*finished, *self._given_up], []
        if self._end and not finished and not self._busy():
            raise self._end
        return finished

    def answer(self, permits: Sequence[tuple[str, bool]]) -> None:
        for node in self._nodes.values():
            if own := [permit for permit in permits if permit[0] in node.running]:
                node.actor.answer.remote(own)

    def close(self) -> None:
        import ray

        nodes = self._nodes.values()
        closing = [node.actor.close.remote() for node in nodes if not node.starting]
        with suppress(ray.exceptions.RayError):
            ray.wait(closing, num_returns=len(closing), timeout=_CLOSE_SEC)
        for node in nodes:
            ray.kill(node.actor)

    def _answers(self, timeout_sec: float) -> list[tuple[Node, Any]]:
        import ray

        calls = {call: node for node in self._nodes.values() for call in node.calls}
        if not calls:
            time.sleep(timeout_sec)
            return []
        ready, _ = ray.wait(list(calls), timeout=timeout_sec)
        if ready and len(calls) > 1:  # all that are there, so that a busy node starves no other
            ready, _ = ray.wait(list(calls), num_returns=len(calls), timeout=0)
        return [(calls[call], call) for call in ready]

    def _busy(self) -> bool:
        return any(node.running for node in self._nodes.values())

    def _dispatch(self) -> None:
        if time.monotonic() >= self._census_due:
            self._census()
        nodes = list(self._nodes.values())
        starting = any(node.starting for node in nodes)
        if self._end:
            for node in nodes:
                node.queued.clear()
        elif not starting or time.monotonic() >= self._gather_until:
            self._gather_until = 0
            self._waiting = [trial for trial in self._waiting if not self._place(trial, nodes)]
            if self._waiting and not starting:
                self._strand(self._waiting[0])
            else:
                self._stranded_since = None
        for node in nodes:
            node.flush()
        self._warn()

    def _warn(self) -> None:
        """Only once trials run, since otherwise one error gives every reason."""
        if self._warned < len(self._unfit) and not self._end and self._busy():
            for (name, subject), reason in list(self._unfit.items())[self._warned :]:
                say(f"warning: The node {name} is left out of {subject}. {reason}")
            self._warned = len(self._unfit)

    def _place(self, trial: Trial, nodes: Sequence[Node]) -> bool:
        needs = self._cargo.needs(trial)
        if fit := [node for node in nodes if node.may_take(needs)]:
            min(fit, key=lambda node: node.load).take(trial, needs)
        return bool(fit)

    def _strand(self, trial: Trial) -> None:
        """No node can run this trial. If that may pass, wait a while."""
        now = time.monotonic()
        needs = {GREETING, *self._cargo.needs(trial)}
        reasons = "".join(
            f"\n- {node.name}: {reason}"
            for node in self._nodes.values()
            for need, reason in node.refused.items()
            if need in needs
        )
        stack = f"{trial.stack.group}={trial.stack.name}"
        if self._nodes and not self._lost_any:
            self._end = InputError(
                f"No node can run the trials of {stack}. Mend one, and repeat the command.{reasons}"
            )
        elif self._stranded_since is None:
            self._stranded_since = now
            say(f"No node can run {stack}. Waiting {self._patience_sec:g} s for one to join.")
        elif now - self._stranded_since >= self._patience_sec:
            self._end = Stopped(
                f"The cluster has had no node with CPUs that can run {stack} for "
                f"{self._patience_sec:g} s (executor.patience_sec). Finished trials are stored. "
                f"Start a node, then repeat the same command to resume.{reasons}"
            )

    def _leave_out(self, node: Node) -> None:
        self._waiting[:0] = node.give_back()
        for need, reason in node.refused.items():
            self._unfit.setdefault((node.name, need.subject if need else "this sweep"), reason)

    def _census(self) -> None:
        """Start an actor on each node that lacks one, and forget the nodes that have died."""
        import ray

        self._census_due = time.monotonic() + _CENSUS_SEC
        listed = ray.nodes()  # type: ignore[no-untyped-call]
        alive = {n["NodeID"]: n for n in listed if n["Alive"] and n["Resources"].get("CPU")}
        for node in [node for node in self._nodes.values() if node.ray_id not in alive]:
            self._false_starts.pop(node.ray_id, None)
            self._lose(node, "Its node has left the cluster.")
        for ray_id, found in alive.items():
            if ray_id not in self._nodes:
                name, cpus = found["NodeManagerAddress"], found["Resources"]["CPU"]
                self._nodes[ray_id] = Node(ray_id, name, cpus, self._cargo)

    def _lose(self, node: Node, cause: str) -> None:
        """Its trials come back as lost. The next census replaces the actor, if the node lives."""
        import ray

        ray.kill(node.actor)
        if not node.running:
            self._false_starts[node.ray_id] += 1
            if self._false_starts[node.ray_id] >= TRIES:
                node.calls.clear()
                node.refused[GREETING] = f"skilltax does not start there: {cause}"
                return
        self._lost_any |= not node.starting
        del self._nodes[node.ray_id]
        self._census_due = 0
        failed = Outcome(status="error", detail=f"The Ray worker failed: {cause}")
        for key in node.running:
            self._losses[node.ray_id, key] += 1
            again = self._losses[node.ray_id, key] < TRIES
            outcome = replace(failed, fault="passing") if again else failed
            self._given_up.append(Finished(key, outcome, time.time(), 0.0, lost=True))
        if lost := len(node.running):
            say(f"Lost the worker on {node.name}. Its running trials ({lost}) start again.")
        self._waiting[:0] = [trial for trial, _ in node.queued]
