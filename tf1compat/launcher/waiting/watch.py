"""Watch the steps on a cluster: name who has gone, and end a wait that cannot end."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from typing import Any, Callable, Iterator, Sequence

from tf1compat.access.errors import ClusterError
from tf1compat.cluster.readiness import REMINDER_SECONDS
from tf1compat.cluster.roster import LOOK_SECONDS, Vigil
from tf1compat.core.backend import tf
from tf1compat.launcher import peers
from tf1compat.launcher.waiting.rounds import Gate, blame_an_abort

log = logging.getLogger(__name__)

_FIRST_REMINDER_SECONDS = 20.0
_TOO_FEW = (
    "every worker waits for a token, and too few gradients have come. Give the optimizer's hook "
    "more num_tokens, and check that the chief runs that hook."
)
_AFTER_A_FAULT = (
    "A synchronous round has lost a gradient or a token to an earlier fault of the network. Make a "
    "new session, as MonitoredTrainingSession and Estimator do by themselves."
)


class Watch:
    """The waiting steps of one session on `master`. `cancel` ends them all."""

    def __init__(self, master: peers.Master) -> None:
        self._master = master
        self._lock = threading.Lock()
        self._steps: dict[object, tuple[float, Sequence[Gate], bool]] = {}
        self._watching = False
        self._verdict = ""
        self._worth_a_new_session = False

    @contextlib.contextmanager
    def during(
        self, session: Any, gates: Sequence[Gate], shared_wait: bool, cancel: Callable[[], None]
    ) -> Iterator[None]:
        """`shared_wait`: the step waits on a queue or the like, which any task may fill."""
        step = object()
        with self._lock:
            self._steps[step] = time.monotonic(), gates, shared_wait
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, args=(session, cancel), daemon=True).start()
        try:
            yield
        except (tf.errors.OpError, RuntimeError):
            if self._worth_a_new_session:
                raise tf.errors.AbortedError(None, None, _AFTER_A_FAULT) from None
            if self._verdict:
                raise ClusterError(self._verdict) from None
            raise
        finally:
            with self._lock:
                del self._steps[step]

    def _watch(self, session: Any, cancel: Callable[[], None]) -> None:
        """Runs only while there are steps, so that it keeps no idle session alive."""
        anyone = peers.vigil(self._master)
        servers = peers.vigil(self._master, peers.parameter_servers(self._master))
        stalls: dict[object, _Stall] = {}
        while not self._verdict:
            time.sleep(LOOK_SECONDS)
            with self._lock:
                steps = dict(self._steps)
                self._watching = bool(steps) and not session._closed
                if not self._watching:
                    return
            gates = [gate for _, of_step, _ in steps.values() for gate in of_step]
            stalls = {step: stalls[step] for step in stalls.keys() & steps.keys()}
            for step, (started, own, shared_wait) in steps.items():
                gate = next((gate for gate in own if gate.replicas), None)
                if time.monotonic() - started < LOOK_SECONDS:
                    continue
                if gate is not None:
                    if step not in stalls:
                        stalls[step] = _Stall(self._master, gate)
                    self._verdict = self._verdict or stalls[step].look(session, gates)
                if shared_wait and not own:
                    anyone.look()
                    _tell(anyone, "a queue that tasks share")
                elif gate is not None or not own:
                    # TensorFlow 1 waits for a ps that has gone, and says nothing.
                    servers.look()
                    _tell(servers, "its variables")
        if self._verdict.endswith(_TOO_FEW) and blame_an_abort(session):
            self._worth_a_new_session = True
            log.warning(_AFTER_A_FAULT)
        cancel()


def _tell(vigil: Vigil, awaited: str) -> None:
    for text in vigil.news():
        log.warning("A step waits for %s, and %s.", awaited, text)


class _Stall:
    """A replica's step that is taking long.

    While a task can do no more for the round, it raises its counter at every look. The
    round is dead once every worker that is not lost does so.
    """

    def __init__(self, master: peers.Master, gate: Gate) -> None:
        self._name, self._gate = master.name, gate
        self._workers = peers.vigil(master, peers.workers(master, gate.counters.job))
        self._begin()

    def _begin(self) -> None:
        self._since = time.monotonic()
        self._reminder = self._since + _FIRST_REMINDER_SECONDS
        self._counts: dict[str, int] = {}
        self._proofs = 0

    def look(self, session: Any, gates: list[Gate]) -> str:
        """Return why the step can never complete, or nothing while it may."""
        counters, workers = self._gate.counters, self._workers
        workers.look()
        _tell(workers, "the other workers' gradients")
        present = [task for task in workers.tasks if task not in workers.absent]
        try:
            shown = counters.read(session, [self._name, *present, *(gate.name for gate in gates)])
            if not all(shown[gate.name] for gate in gates):
                self._begin()
                return ""
            counters.write(session, self._name, shown[self._name] + 1)
        except (tf.errors.OpError, RuntimeError):  # The step itself reports a lost ps.
            self._begin()
            return ""
        # Two more, since the first may stem from a look that was older than our own.
        busy = [t for t in present if shown[t] < self._counts.setdefault(t, shown[t]) + 2]
        if time.monotonic() >= self._reminder:
            self._remind([task for task in present if shown[task] == self._counts[task]])
        if busy:
            return ""
        # Twice over, since the last gradient to come may have set the chief to work again.
        self._counts, self._proofs = {task: shown[task] for task in present}, self._proofs + 1
        # With more replicas than tasks, some are threads or clients that the counters do not show.
        all_known = self._gate.replicas <= 1 + len(workers.tasks)
        return self._why() if self._proofs >= 2 and all_known and workers.absent_are_lost() else ""

    def _remind(self, busy: list[str]) -> None:
        self._reminder = time.monotonic() + REMINDER_SECONDS
        causes = [
            *(f"{task} is up and has yet to send its own" for task in busy),
            self._workers.describe(),
        ]
        log.warning(
            "A step has waited %.0f s for the other workers' gradients: %s.",
            time.monotonic() - self._since,
            "; ".join(filter(None, causes)) or "the cluster names no task that could send them",
        )

    def _why(self) -> str:
        start = f"A synchronous step of {self._name} can no longer complete:"
        if not self._workers.absent:
            return f"{start} {_TOO_FEW}"
        return (
            f"{start} {self._workers.describe()}, and every other worker waits too. Let all workers "
            "stop at one global step, as with StopAtStepHook, or lower replicas_to_aggregate. If "
            "tasks are restarted for you, raise the launcher's --rejoin_timeout."
        )
