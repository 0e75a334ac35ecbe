"""The clusters that the program has joined, and who is present in them."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

from tf1compat.access.proof import Access
from tf1compat.cluster.roster import Absence, Roster, Vigil
from tf1compat.launcher.options import current_options
from tf1compat.launcher.tasks import Addresses, Task, path_of
from tf1compat.session.target import PS

# Estimator's evaluator reads checkpoints and starts no server, even where the cluster lists it.
EVALUATOR = "evaluator"


class Master(NamedTuple):
    """The task that a session connects to, and the cluster that it is part of."""

    task: Task
    cluster: Addresses
    roster: Any = None

    @property
    def name(self) -> str:
        return path_of(self.task)


masters: dict[str, Master] = {}  # by session target
started: set[Task] = set()


class _InProcess:
    """A `Roster` of a cluster that has only the tasks of this process."""

    def absences(self, tasks: Iterable[str]) -> dict[str, Absence]:
        missing = set(tasks) - set(map(path_of, started))
        return {task: Absence(f"{task} does not run with --in_process", True) for task in missing}


def roster_of(cluster: Addresses, access: Access) -> Any:
    if current_options().in_process:
        return _InProcess()
    return Roster(
        {path_of(task): cluster[task] for task in cluster if task[0] != EVALUATOR}, access
    )


def workers(master: Master, *except_jobs: str) -> list[Task]:
    """The other tasks that train."""
    return [t for t in _others(master.task, master.cluster) if t[0] not in (PS, *except_jobs)]


def parameter_servers(master: Master) -> list[Task]:
    in_process = current_options().in_process
    return [t for t in _others(master.task, master.cluster) if t[0] == PS and not in_process]


def vigil(master: Master, tasks: Iterable[Task] | None = None) -> Vigil:
    """Begin a wait for `tasks`, or for all others."""
    options = current_options()
    names = map(path_of, _others(master.task, master.cluster) if tasks is None else tasks)
    return Vigil(master.roster, names, options.rejoin_timeout, options.ready_timeout)


def _others(task: Task, cluster: Addresses) -> list[Task]:
    return [other for other in cluster if other != task and other[0] != EVALUATOR]
