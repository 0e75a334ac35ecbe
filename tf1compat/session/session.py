"""A `tf.Session` that retries, has deadlines, and is pinned to a device."""

from __future__ import annotations

import weakref
from typing import Any, Callable

from tf1compat.core.backend import tf
from tf1compat.core.internals import new_buffer, read_buffer
from tf1compat.session.devices import Device, DeviceError, verify_placement
from tf1compat.session.policy import RetryPolicy
from tf1compat.session.retry import Retrying
from tf1compat.session.target import PS, Target


class _SoleDevice(Device):
    """The pin of a task's server, which sees no other card, whatever this process sees."""

    @property
    def path(self) -> str:
        return self.sole_path


class Session(tf.Session, Retrying):  # type: ignore[name-defined]
    """Usable wherever a `tf.Session` is.

    `retry` says what happens when a remote step fails, and `retries` counts the repeats. With a
    `device`, each new step's real placement is checked against it.
    """

    def __init__(
        self,
        target: str = "",
        graph: Any = None,
        config: Any = None,
        *,
        device: str | Device | None = None,
        retry: RetryPolicy = RetryPolicy(),  # noqa: B008
    ) -> None:
        self.retry = retry
        self.device = None if device is None else Device.parse(device)
        self._verified: set[tuple[int, ...]] = set()
        self._task, self._mirror = "", None
        self._cluster = getattr(target, "cluster", None)
        self._companions: dict[str, Session] = {}
        self._leader: Callable[[], Session | None] = lambda: None
        if self.device is not None:
            config = self.device.configure(config)
        if isinstance(target, Target):
            self._task, config = target.task, _filtered(config, target, graph)
            if self.device and target.host is None and _is_the_card(self.device, target.pin):
                self.device = _SoleDevice(**vars(self.device))
        self._given_target, self._given_config, self._name = target, config, self._task
        super().__init__(target, graph, config)
        if isinstance(target, Target) and target.host is not None:
            self._mirror = target.host.mirror(self.graph, target.task)
        if self.device is not None:
            try:
                self._require(self.device)
            except BaseException:
                self.close()
                raise

    def on_task(self, task: str) -> Session:
        """A session like this one whose target is `task`, such as `/job:ps/task:0`.

        It closes with this one. Where the task's address is unknown or needless, it is this one.
        """
        if task in ("", self._task) or self._cluster is None or not self._remote or self._closed:
            return self
        if task not in self._companions:
            spec = tf.DeviceSpec.from_string(task)
            target = self._cluster.target(spec.job, spec.task)
            companion = Session(target, self.graph, self._given_config, retry=self.retry)
            companion._leader = weakref.ref(self)
            self._companions.setdefault(task, companion)
        return self._companions[task]

    def _count_retry(self) -> None:
        (self._leader() or self).retries += 1

    def close(self) -> None:
        for companion in self._companions.values():
            companion.close()
        super().close()

    def _require(self, device: Device) -> None:
        if self._remote:
            found = self._can_run_on(self._task + device.path)
        else:
            local = self if self._mirror is None else self._mirror.host.session
            found = any(known.name.endswith(device.path) for known in local.list_devices())
        if not found:
            owner = self._task or self._target.decode() or "This process"
            raise DeviceError(f"{owner} has no {device}. Choose another device.")

    def _can_run_on(self, path: str) -> bool:
        # Not `list_devices`: on TensorFlow 2 that stops every Python thread while it waits.
        with tf.Graph().as_default() as graph, tf.device(path):
            nothing = tf.no_op()
        config = tf.ConfigProto(device_filters=[self._task] if self._task else [])
        with Session(self._given_target, graph, config, retry=self.retry) as trial:
            try:
                trial.run(nothing)
            except tf.errors.InvalidArgumentError:
                return False
            finally:
                self.retries += trial.retries
        return True

    def _is_own(self, placed: str) -> bool:
        """Whether a device belongs to this session's task, not to a ps that it works with."""
        if self._task:
            return placed.replace("/replica:0", "").startswith(f"{self._task}/")
        return not placed.startswith(f"/job:{PS}/")

    def _device_for(self, node: Any) -> Device | None:
        placed = node.device if self._mirror is None else self._mirror.requested_device(node.name)
        return self.device if self._is_own(placed) else None

    def _do_run(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, metadata: Any
    ) -> Any:
        run = super()._do_run if self._mirror is None else self._mirror.run
        if self.device is None or handle is not None:
            return run(handle, targets, fetches, feeds, options, metadata)
        step = (*map(id, targets), *map(id, fetches))
        if step in self._verified:
            return run(handle, targets, fetches, feeds, options, metadata)
        # The options and the metadata arrive here as the runtime's buffers.
        traced = read_buffer(tf.RunOptions, options)
        traced.output_partition_graphs = True
        with new_buffer(traced.SerializeToString()) as options, new_buffer() as spare:
            metadata = spare if metadata is None else metadata
            result = run(handle, targets, fetches, feeds, options, metadata)
            partitions = self._metadata_in(metadata).partition_graphs
        verify_placement(partitions, self._device_for)
        self._verified.add(step)
        return result


def _is_the_card(device: Device, pin: str | None) -> bool:
    return device.kind == "gpu" and pin is not None and str(Device.parse(pin)) == str(device)


def _filtered(config: Any, target: Target, graph: Any) -> Any:
    """Without device filters a session waits for every task, even those that it never uses."""
    result = tf.ConfigProto()
    if config is not None:
        result.CopyFrom(config)
    if not result.device_filters and target.host is None:
        # TensorFlow places the whole graph, so every task that it names has to be visible.
        devices = {op.device for op in (graph or tf.get_default_graph()).get_operations()}
        specs = [tf.DeviceSpec.from_string(device) for device in devices]
        named = {f"/job:{s.job}/task:{s.task}" for s in specs if s.job and s.task is not None}
        result.device_filters.extend(sorted({*target.device_filters, *named}))
    return result
