"""Run graphs that were written for a cluster in one process, with no socket."""

from __future__ import annotations

import itertools
import threading
from types import SimpleNamespace
from typing import Any

from tf1compat.cluster.layout import Layout
from tf1compat.core.backend import tf
from tf1compat.core.internals import fed_tensors, feed_key
from tf1compat.session.devices import Device, DeviceError, count_gpus, keep_to
from tf1compat.session.retry import Retrying


def local_device(device: str) -> str:
    """Return a device's name without its job, replica and task."""
    spec = tf.DeviceSpec.from_string(device or "")
    return tf.DeviceSpec(device_type=spec.device_type, device_index=spec.device_index).to_string()


def local_graph(graph: Any = None) -> Any:
    """Return a graph whose new operations ignore `/job:` and `/task:`, for any local session."""
    graph = tf.Graph() if graph is None else graph
    # The outermost device function has the last word. Its scope stays open as long as the graph.
    graph.tf1compat_local = graph.device(lambda op: local_device(op.device))
    graph.tf1compat_local.__enter__()
    return graph


class Host:
    """Stands in for all the servers of a cluster.

    Local sessions share no variables, whereas the clients of a ps do. So each client's graph is
    copied into one graph, and one session runs them all.
    """

    def __init__(self, cluster: Layout) -> None:
        self.cluster, self.graph, self.lock = cluster, tf.Graph(), threading.Lock()
        self._numbers = itertools.count()
        pins = {Device.parse(pin) for pin in cluster.devices.values()}
        for card in sorted((pin for pin in pins if pin.kind == "gpu"), key=str):
            if card.index >= count_gpus():
                raise DeviceError(f"This process has no {card}. Choose another device.")
            keep_to(card)
        config = Device("gpu").configure()  # A task without a pin may use a card.
        config.device_count["CPU"] = 1 + max((p.index for p in pins if p.kind == "cpu"), default=0)
        self.session = Retrying("", self.graph, config)
        found = [device.name for device in self.session.list_devices()]
        for pin in pins:
            if not any(name.endswith(pin.path) for name in found):
                raise DeviceError(f"This process has no {pin}. Choose another device.")

    def server(self, target: str) -> Any:
        """What a `tf.train.Server` offers. There is nothing to serve, so `join` returns."""
        return SimpleNamespace(target=target, start=lambda: None, join=lambda: None)

    def mirror(self, graph: Any, task: str) -> Mirror:
        return Mirror(self, graph, task, f"client{next(self._numbers)}/")


class Mirror:
    """One session's graph inside the host's, under `prefix`. It follows the graph as that grows."""

    def __init__(self, host: Host, graph: Any, task: str, prefix: str) -> None:
        self.host, self._graph, self._prefix = host, graph, prefix
        self._task = tf.DeviceSpec.from_string(task)
        self._version = -1
        self._requested: dict[str, str] = {}

    def requested_device(self, name: str) -> str:
        """The device in the cluster that the host's node `name` stands for."""
        return self._requested.get(name, "")

    def run(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, metadata: Any
    ) -> Any:
        if handle is not None:
            raise NotImplementedError("In-process mode has no partial runs. Use Cluster.local.")
        if self._version != self._graph.version:
            with self.host.lock:
                self._catch_up()
        return self.host.session._do_run(
            None,
            [self._twin(op.name) for op in targets],
            [self._twin(tensor.name) for tensor in fetches],
            {feed_key(self._twin(t.name)): v for t, v in zip(fed_tensors(feeds), feeds.values())},
            options,
            metadata,
        )

    def _twin(self, name: str) -> Any:
        return self.host.graph.as_graph_element(self._prefix + name)

    def _catch_up(self) -> None:
        version, whole = self._graph.version, self._graph.as_graph_def()
        new = tf.GraphDef(versions=whole.versions, library=whole.library)
        new.node.extend(n for n in whole.node if self._prefix + n.name not in self._requested)
        earlier, requested = {}, {}
        with self.host.graph.as_default():
            for node in new.node:
                for source in node.input:
                    if self._prefix + source.lstrip("^").partition(":")[0] in self._requested:
                        earlier[self._prefixed(source)] = self._stand_in(source)
                task = self._translate(node)
                requested[node.name] = task
            tf.import_graph_def(new, earlier, name="")
        self._requested.update(requested)
        self._version = version

    def _prefixed(self, source: str) -> str:
        return f"^{self._prefix}{source[1:]}" if source[0] == "^" else self._prefix + source

    def _stand_in(self, source: str) -> Any:
        """The tensor that an import maps an input from the earlier part of the graph to."""
        if source[0] != "^":
            return self._twin(source if ":" in source else f"{source}:0")
        with tf.control_dependencies([self._twin(source[1:])]):
            return tf.constant(0)

    def _translate(self, node: Any) -> str:
        """Rewrite a node for the host's graph; return the device that it asked for."""
        spec = tf.DeviceSpec.from_string(node.device)
        job = spec.job or self._task.job
        own_task = self._task.task if job == self._task.job else 0
        index = own_task if spec.task is None else spec.task
        pin = self.host.cluster.device_of(job, index)
        node.device = local_device(node.device) or (Device.parse(pin).path if pin else "")
        task = f"/job:{job}/task:{index}/"
        # Every task has its own resources, which its clients find by name.
        if "shared_name" in node.attr:
            name = node.attr["shared_name"].s.decode()
            name = name or (node.name if node.op in ("Variable", "VariableV2") else "")
            if name:
                node.attr["shared_name"].s = f"{job}/{index}/{name}".encode()
        # The device is now explicit, and the node that it was colocated with may be in another import.
        node.attr.pop("_class", None)
        if "frame_name" in node.attr:
            node.attr["frame_name"].s = self._prefix.encode() + node.attr["frame_name"].s
        node.name = self._prefix + node.name
        node.input[:] = [self._prefixed(source) for source in node.input]
        return task
