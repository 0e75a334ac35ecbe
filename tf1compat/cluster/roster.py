"""Tell a task that has left from one that is late or silent. Needs no TensorFlow."""

from __future__ import annotations

import contextlib
import logging
import math
import threading
import time
from typing import Iterable, Mapping, NamedTuple

from tf1compat.access.errors import ClusterError
from tf1compat.access.proof import Access
from tf1compat.cluster.readiness import REMINDER_SECONDS, find_problems

log = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
# A busy host may miss one call, so silence is worth a word only after this long.
SILENCE_SECONDS = 10.0


class Absence(NamedTuple):
    """`text` names the task and what became of it. `left`: it was up, and its port is closed."""

    text: str
    left: bool


class Roster:
    """The tasks of a cluster, by name. From now on it notes which of them come up."""

    def __init__(self, addresses: Mapping[str, str], access: Access) -> None:
        self.addresses, self._access = dict(addresses), access
        self.seen: set[str] = set()
        threading.Thread(target=self._note_arrivals, name="tf1compat roster", daemon=True).start()

    def absences(self, tasks: Iterable[str]) -> dict[str, Absence]:
        """Call each of `tasks`, and return those that do not answer."""
        asked = {task: self.addresses[task] for task in tasks}
        problems = find_problems(asked, 2, self._access)
        self.seen.update(asked.keys() - problems.keys())
        absences = {}
        for task, why in problems.items():
            left = task in self.seen and why.startswith("connection")
            state = "has left" if left else "is silent" if task in self.seen else "has not come"
            absences[task] = Absence(f"{task} at {asked[task]} {state} ({why})", left)
        return absences

    def _note_arrivals(self) -> None:
        started = time.monotonic()
        with contextlib.suppress(RuntimeError):  # An interpreter that is ending starts no thread.
            while self.absences(self.addresses.keys() - self.seen):
                # Often at first, since a short program's worker may be up for only a moment.
                time.sleep(min(LOOK_SECONDS, 0.1 + (time.monotonic() - started) / 200))


class Vigil:
    """One wait for some tasks of a roster, which knows how long each has been away.

    A task is lost once it has left for `rejoin_seconds`, or has otherwise given no answer for
    `ready_seconds`, of which 0 means never.
    """

    def __init__(
        self, roster: Roster, tasks: Iterable[str], rejoin_seconds: float, ready_seconds: float
    ) -> None:
        self.roster, self.tasks = roster, sorted(tasks)
        self.absent: dict[str, Absence] = {}
        self._limits = {True: rejoin_seconds, False: ready_seconds or math.inf}
        self._since: dict[tuple[str, bool], float] = {}
        self._told: set[tuple[str, bool]] = set()

    def look(self) -> None:
        self.absent = self.roster.absences(self.tasks)
        states = {(task, absence.left) for task, absence in self.absent.items()}
        self._since = {state: self._since.get(state, time.monotonic()) for state in states}
        self._told &= states

    def news(self) -> list[str]:
        """The absences that are worth telling, each once."""
        new = {
            (task, left)
            for (task, left), since in self._since.items()
            if left or time.monotonic() - since >= SILENCE_SECONDS
        } - self._told
        self._told |= new
        return [self.absent[task].text for task, _ in sorted(new)]

    def absent_are_lost(self) -> bool:
        now = time.monotonic()
        return all(now - since >= self._limits[left] for (_, left), since in self._since.items())

    def describe(self) -> str:
        return "; ".join(absence.text for absence in self.absent.values())


def outlive(name: str, workers: Vigil, end: bool, advice: str) -> None:
    """Say when the task `name` has no worker left. Return once they are lost if `end`, else never."""
    started, said = time.monotonic(), None
    while True:
        time.sleep(LOOK_SECONDS)
        workers.look()
        if len(workers.absent) < len(workers.tasks):
            said = None
            continue
        some_came = not workers.roster.seen.isdisjoint(workers.tasks)
        # Not the texts: a dying task first resets a connection, and then refuses one.
        states = {task: absence.left for task, absence in workers.absent.items()}
        if said != states and (some_came or time.monotonic() - started > REMINDER_SECONDS):
            said = states
            log.warning("%s has no worker: %s. %s", name, workers.describe(), advice)
        if end and workers.absent_are_lost():
            if some_came:
                return
            raise ClusterError(
                f"No worker came to {name}: {workers.describe()}. Start them, and check their "
                "addresses and the firewall."
            )
