"""Harden the program's servers and close them to strangers, or stand in for them."""

from __future__ import annotations

import logging
from typing import Any

from tf1compat.access.errors import ClusterError
from tf1compat.access.proof import Access
from tf1compat.cluster.servers import define_server, initialise, keep_for_good, observers
from tf1compat.core.backend import tf
from tf1compat.launcher.options import current_options
from tf1compat.launcher.peers import Master, masters, roster_of, started
from tf1compat.launcher.tasks import addresses_of, path_of
from tf1compat.launcher.waiting import between_steps
from tf1compat.session.target import PS

log = logging.getLogger(__name__)

_Server = tf.train.Server
_real_start, _real_join = _Server.start, _Server.join


def patch() -> None:
    # The class keeps its identity, so this holds under each of its names, and for subclasses.
    _Server.__init__ = _init
    observers.append(_enrol)
    _Server.start = _unless_in_process(_start, lambda self: None)
    _Server.__del__ = _unless_in_process(_Server.__del__, lambda self: None)
    _Server.join = _unless_in_process(_join, _join_nothing)
    _Server.target = property(_unless_in_process(_Server.target.fget, _target_without_socket))


def _init(
    self: Any,
    server_or_cluster_def: Any,
    job_name: str | None = None,
    task_index: int | None = None,
    protocol: str | None = None,
    config: Any = None,
    start: bool = True,
) -> None:
    options = current_options()
    definition = define_server(server_or_cluster_def, job_name, task_index, protocol, config)
    task, cluster = (definition.job_name, definition.task_index), addresses_of(definition.cluster)
    if options.in_process:
        if task not in cluster:
            raise ClusterError(f"The cluster has no task {path_of(task)}.")
        self._server_def, self._server = definition, None
        _enrol(self, options.access)
    else:
        options.access.require(cluster.values())
        if definition.job_name == PS and not options.ps_on_gpu:
            _keep_off_the_cards(definition.default_session_config)
        initialise(self, definition, options.access)
    if start:
        self.start()


def _keep_off_the_cards(config: Any) -> None:
    """Or a ps would take the memory of every card, and leave none to the workers beside it."""
    if "GPU" not in config.device_count and not config.gpu_options.visible_device_list:
        config.device_count["GPU"] = 0


def _enrol(server: Any, access: Access) -> None:
    definition = server.server_def
    task, cluster = (definition.job_name, definition.task_index), addresses_of(definition.cluster)
    started.add(task)
    roster = roster_of(cluster, access)
    masters.update(
        {f"grpc://{cluster[other]}": Master(other, cluster, roster) for other in cluster}
    )
    server._launch_master = masters[tf.compat.as_str(server.target)] = Master(task, cluster, roster)


def _start(server: Any) -> None:
    _real_start(server)
    server._launch_serving = True


def _join(server: Any) -> None:
    master = getattr(server, "_launch_master", None)
    if master and hasattr(server, "_launch_serving") and between_steps.outlive_workers(master):
        keep_for_good(server)
        raise SystemExit(0)  # The code after `join` was never meant to be reached.
    _real_join(server)


def _unless_in_process(real: Any, stand_in: Any) -> Any:
    return lambda self: (stand_in if getattr(self, "_server", True) is None else real)(self)


def _target_without_socket(server: Any) -> str:
    definition = server.server_def
    address = addresses_of(definition.cluster)[definition.job_name, definition.task_index]
    return f"grpc://{address}"


def _join_nothing(server: Any) -> None:
    log.warning(
        "With --in_process, job %s has nothing to serve and ends here. The worker runs alone.",
        server.server_def.job_name,
    )
    # Ends only this thread or process. The code after `join` was never meant to be reached.
    raise SystemExit(0)
