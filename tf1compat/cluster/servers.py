"""Start a task's `tf.train.Server`, and place operations on the tasks of a cluster."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import threading
from typing import Any, Callable, Iterator

from tf1compat.access import listeners, routes
from tf1compat.access.errors import OPT_OUT, AccessError, ClusterError
from tf1compat.access.proof import Access
from tf1compat.cluster.layout import PS, Layout
from tf1compat.core import network
from tf1compat.core.backend import tf
from tf1compat.core.runtime import is_tf1
from tf1compat.session.devices import Device, DeviceError, count_gpus, keep_to
from tf1compat.session.forks import renew_request_ids

_make_server_def = sys.modules[tf.train.Server.__module__]._make_server_def
_RESENDS = "10"  # as many as TensorFlow 1 makes
_real_init = tf.train.Server.__init__  # the launcher replaces it
_SHARE_PORT = "TF_GRPC_REUSE_PORT"
_sharing_a_port = threading.Lock()
# Each is called with every server that is made here, and with its `Access`.
observers: list[Callable[[Any, Access], None]] = []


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


def _harden(definition: Any) -> None:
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


def initialise(server: Any, definition: Any, access: Access) -> None:
    """Do the work of `tf.train.Server.__init__`, up to `start`, for a server that only those whom
    `access` names can reach, and that itself reaches only them."""
    access.require()
    routed = _routed(definition, access)
    _harden(routed)
    own = _tasks_of(definition, definition.job_name).get(definition.task_index, "")
    if access.exposed:
        _real_init(server, routed, start=False)
    else:
        gate = _behind_a_gate(server, routed, own)
        routes.open_gate(gate, tf.compat.as_str(server.target), access)
    routed.cluster.CopyFrom(definition.cluster)
    server._server_def = routed
    for observe in observers:
        observe(server, access)


def _tasks_of(definition: Any, name: str) -> Any:
    return next((job.tasks for job in definition.cluster.job if job.name == name), {})


def _routed(definition: Any, access: Access) -> Any:
    """A copy in which the other tasks have the addresses of this process's outlets to them."""
    routed, own = define_server(definition), (definition.job_name, definition.task_index)
    others = [(j.tasks, i) for j in routed.cluster.job for i in j.tasks if (j.name, i) != own]
    found = routes.routes_to((tasks[index] for tasks, index in others), access, is_tf1())
    for tasks, index in others:
        tasks[index] = found[tasks[index]]
    return routed


def _behind_a_gate(server: Any, definition: Any, address: str) -> listeners.Gate:
    parts = network.split_address(address)
    if parts is None:
        task = f"{definition.job_name}:{definition.task_index}"
        raise ClusterError(f"The cluster gives {task} no address of the form host:port.")
    with _reserved(definition, getattr(definition, "port", 0) or parts[1]) as holder:
        port = holder.getsockname()[1]
        try:
            with _accepting_nobody(port):
                earlier = listeners.listening_on(port)
                _tasks_of(definition, definition.job_name)[definition.task_index] = (
                    f"{address.rpartition(':')[0]}:{port}"
                )
                _real_init(server, definition, start=False)
                return listeners.take_over(port, earlier)
        except OSError as error:
            cause = f"Cannot keep others away from the server on port {port}: {error}."
            raise AccessError(cause, OPT_OUT) from None


def _reserved(definition: Any, port: int) -> Any:
    """TensorFlow itself does not say why it cannot have a port."""
    try:
        return network.reserve_port(port)
    except OSError as error:
        raise _cannot_start(definition, error.strerror) from None


def _cannot_start(definition: Any, cause: object) -> ClusterError:
    job, index = definition.job_name, definition.task_index
    return ClusterError(
        f"Cannot start {job}:{index} at {_tasks_of(definition, job)[index]}: {cause}. Stop what "
        "uses the port (this task may be running already), or choose another."
    )


@contextlib.contextmanager
def _accepting_nobody(port: int) -> Iterator[None]:
    """TensorFlow 2.22 takes requests from the moment that it listens. At `start` it carries them
    out, even if their connections have been cut. TensorFlow 1 accepts nobody before `start`."""
    if is_tf1():
        yield
        return
    with _sharing_a_port, listeners.shielded(port):
        before = os.environ.get(_SHARE_PORT)
        os.environ[_SHARE_PORT] = "true"
        try:
            yield
        finally:
            del os.environ[_SHARE_PORT]
            if before is not None:
                os.environ[_SHARE_PORT] = before


def _new_server(definition: Any, access: Access) -> Any:
    server = tf.train.Server.__new__(tf.train.Server)
    keep_for_good(server)
    initialise(server, definition, access)
    return server


def keep_for_good(server: Any) -> None:
    """TensorFlow cannot stop a server, and complains when one is collected, even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(server))


def confined_server(*args: Any, start: bool = True, **kwargs: Any) -> Any:
    """Like `tf.train.Server(...)`, but only this user's processes on this machine can reach it."""
    server = _new_server(define_server(*args, **kwargs), Access())
    if start:
        server.start()
    return server


def start_server(cluster: Layout, job: str, index: int, device: Any, access: Access) -> Any:
    config = _configure(None if device is None else Device.parse(device), f"{job}:{index}")
    definition = define_server(cluster.jobs, job, index, "grpc", config)
    _reserved(definition, int(cluster.jobs[job][index].rpartition(":")[2])).close()
    try:
        server = _new_server(definition, access)
    except tf.errors.OpError as error:
        raise _cannot_start(definition, error.message) from None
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
    keep_to(device)
    if device.path != device.sole_path:
        raise DeviceError(
            f"Cannot use {device} for {task}: this process has another card already. Give the task "
            "a process of its own, or use in-process mode."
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
        if not pin or spec.device_type:
            return spec.to_string()
        device = Device.parse(pin)
        return spec.to_string() + (device.path if cluster._host else device.sole_path)

    return place
