"""`--in_process`: the sessions of a cluster's worker, with no cluster behind them."""

from __future__ import annotations

import functools
import threading
from types import SimpleNamespace
from typing import Any

from tf1compat.access.errors import ClusterError
from tf1compat.cluster.in_process import Host, Mirror
from tf1compat.cluster.layout import PS
from tf1compat.core.backend import tf
from tf1compat.launcher import peers
from tf1compat.launcher.options import current_options
from tf1compat.launcher.tasks import path_of

_making_host = threading.Lock()


@functools.lru_cache(maxsize=None)
def _host() -> Host:
    # The program's cluster pins nothing, and may have any job.
    unpinned: Any = SimpleNamespace(devices={}, device_of=lambda job, index: None)
    return Host(unpinned)


def mirror(graph: Any, target: str) -> Mirror:
    """Return what runs the steps of a session on `target`, sharing variables as a ps would."""
    master = peers.masters.get(target)
    with _making_host:
        return _host().mirror(graph, path_of(master.task if master else ("worker", 0)))


def patch() -> None:
    """Stop a lone worker that is not the chief, which would wait hours for its variables."""
    manager = tf.train.SessionManager
    real = manager.wait_for_session

    @functools.wraps(real)
    def wait_for_session(*args: Any, **kwargs: Any) -> Any:
        workers = [task for task in peers.started if task[0] != PS]
        alone = len(workers) == 1 and threading.current_thread() is threading.main_thread()
        if alone and current_options().in_process:
            raise ClusterError(
                f"{path_of(workers[0])} waits for a chief, and with --in_process there is none. "
                "Run the program as its chief, which is usually task 0."
            )
        return real(*args, **kwargs)

    manager.wait_for_session = wait_for_session
