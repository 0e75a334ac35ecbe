"""Start a task's `tf.train.Server`, and place operations on the tasks of a cluster."""

from __future__ import annotations

import ctypes
import logging
import os
import sys
from typing import Any, Callable, Iterable, Sequence

from tf1compat.cluster.access.admission import admit_only
from tf1compat.cluster.access.confinement import confine_port
from tf1compat.cluster.layout import PS, ClusterError, Layout
from tf1compat.core import network
from tf1compat.core.backend import tf
from tf1compat.core.runtime import is_tf1
from tf1compat.session.devices import Device, DeviceError, count_gpus
from tf1compat.session.forks import renew_request_ids

log = logging.getLogger(__name__)

_make_server_def = sys.modules[tf.train.Server.__module__]._make_server_def
_RESENDS = "10"  # as many as TensorFlow 1 makes


def define_server(
    server_or_cluster_def: Any,
    job_name: str | None = None,
    task_index: int | None = None,
    protocol: str | None = None,
    config: Any = None,
) -> Any:
    """Return the `ServerDef` that `tf.train.Server` would make of these arguments."""
    definition = tf.train.ServerDef()
    definition.CopyFrom(
        _make_server_def(server_or_cluster_def, job_name, task_index, protocol, config)
    )
    return definition


def harden(definition: Any) -> None:
    """Before a server is made: let it outlast lost and repeated requests, and avoid proxies."""
    addresses = (address for job in definition.cluster.job for address in job.tasks.values())
    network.bypass_http_proxy(addresses, is_tf1())
    # TensorFlow 2 gives a call up at its first fault. One that is sent again keeps its id, so the
    # receiver never acts on both.
    os.environ.setdefault("GRPC_MAX_RETRIES", _RESENDS)
    # The cache answers a repeated RecvTensor with the same tensor. It goes by the request's id
    # alone, so between tasks that draw the same ids it would hand out wrong tensors.
    if renew_request_ids():
        definition.default_session_config.rpc_options.cache_rpc_response = True


def _idle_server(definition: Any) -> Any:
    """It listens, but serves nothing before `start`."""
    harden(definition)
    server = tf.train.Server(definition, start=False)
    keep_for_good(server)
    return server


def keep_for_good(server: Any) -> None:
    """TensorFlow cannot stop a server, and complains when one is collected, even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(server))


def confined_server(*args: Any, start: bool = True, **kwargs: Any) -> Any:
    """Like `tf.train.Server(...)`, but only this machine can reach it."""
    server = _idle_server(define_server(*args, **kwargs))
    confine(server)
    if start:
        server.start()
    return server


def confine(server: Any) -> None:
    """Confine a server to the loopback interface.

    One made with `start=False` already listens but serves nothing, so confining it before
    `start()` leaves no moment at which it serves unconfined.
    """
    confine_port(_port_of(server))


def guard(server: Any, hosts: Iterable[str]) -> None:
    """Admit only `hosts` and this machine to a server, or else warn that it is open to all."""
    try:
        admit_only(_port_of(server), hosts)
    except ClusterError as error:
        log.warning("%s Whoever reaches it can run code here, so close it with a firewall.", error)


def _port_of(server: Any) -> int:
    return int(tf.compat.as_str(server.target).rpartition(":")[2])


def start_server(
    cluster: Layout, job: str, index: int, device: Any, confined: bool, hosts: Sequence[str] = ()
) -> Any:
    """With `hosts`, those and this machine are admitted. Otherwise, all unless it is `confined`."""
    address = cluster.jobs[job][index]
    config = _configure(None if device is None else Device.parse(device), f"{job}:{index}")
    try:
        # Tried first because TensorFlow does not say why it could not start.
        network.reserve_port(int(address.rpartition(":")[2])).close()
        server = _idle_server(define_server(cluster.jobs, job, index, "grpc", config))
    except (OSError, tf.errors.OpError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.message
        raise ClusterError(
            f"Cannot start {job}:{index} at {address}: {cause}. Stop what uses the port (this task "
            "may be running already), or choose another."
        ) from None
    if confined and hosts:
        admit_only(_port_of(server), hosts)
    elif confined:
        confine(server)
    elif hosts:
        guard(server, hosts)
    server.start()
    return server


def _configure(device: Device | None, task: str) -> Any:
    if device is None:
        return tf.ConfigProto(gpu_options=tf.GPUOptions(allow_growth=True))
    if device.kind == "gpu" and device.index >= count_gpus():
        raise DeviceError(
            f"Cannot use {device} for {task}: TensorFlow sees {count_gpus() or 'no'} GPU(s). "
            "Choose another device, such as cpu."
        )
    return device.configure()


def device_setter(cluster: Layout, job: str, index: int) -> Callable[[Any], str]:
    ps_tasks = len(cluster.jobs.get(PS, ()))
    own = f"/job:{job}/task:{index}"
    to_task = tf.train.replica_device_setter(ps_tasks, worker_device=own)

    def place(op: Any) -> str:
        spec = tf.DeviceSpec.from_string(to_task(op) if ps_tasks else op.device)
        spec = tf.DeviceSpec.from_string(own).make_merged_spec(spec)
        pin = cluster.device_of(spec.job, spec.task)
        return spec.to_string() + (Device.parse(pin).path if pin and not spec.device_type else "")

    return place
