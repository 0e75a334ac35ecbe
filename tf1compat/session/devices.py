"""Choose a device, pin a graph to it, and check where its operations really ran."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Callable, Iterable

from tf1compat.core import gpu_advice
from tf1compat.core.backend import tf
from tf1compat.core.cards import find_cards
from tf1compat.core.children import ChildError, run_module
from tf1compat.core.packages import CUDNN, by_nvidia, installed_versions

PROBE_SECONDS = 120
_NONE_SEEN = "TensorFlow sees no GPU"
_FAILED = re.compile(r"\bon (gpu:\d+) ")
# Soft placement may move bookkeeping (shapes, strings) to the host, but never these.
_HEAVY = re.compile(r"Conv[23]D|MatMul|^(Resource)?Apply")
# The cards that `keep_to` has named. TensorFlow numbers those that it may open from 0, and holds the
# whole process to one numbering, so this list only ever grows at its end.
_kept: list[int] = []


class DeviceError(RuntimeError):
    """The device that was asked for is absent or broken, or the work ran elsewhere."""


@dataclass(frozen=True)
class Device:
    """One device, by the number that the machine gives it. `reason` says why `choose_device` took it."""

    kind: str = "cpu"
    index: int = 0
    reason: str = ""

    @classmethod
    def parse(cls, name: str | Device) -> Device:
        """Read `cpu`, `gpu`, `cpu:N` or `gpu:N`."""
        if isinstance(name, Device):
            return name
        match = re.fullmatch(r"(cpu|gpu)(?::(\d+))?", name.lower())
        if not match:
            raise DeviceError(f"{name!r} is not a device: write cpu, gpu or gpu:N.")
        return cls(match[1], int(match[2] or 0))

    def __str__(self) -> str:
        return f"{self.kind}:{self.index}"

    @property
    def path(self) -> str:
        """TensorFlow's name for it in this process."""
        if self.kind == "cpu" or not _kept:
            return f"/device:{self.kind.upper()}:{self.index}"
        if self.index not in _kept:
            others = " and ".join(f"gpu:{index}" for index in _kept)
            raise DeviceError(f"This process keeps to {others}. Call keep_to('{self}') first.")
        return f"/device:GPU:{_kept.index(self.index)}"

    @property
    def sole_path(self) -> str:
        """TensorFlow's name for it in a process that keeps to it alone, such as another task's."""
        return "/device:GPU:0" if self.kind == "gpu" else self.path

    def configure(self, config: Any = None) -> Any:
        """Return a copy of a `ConfigProto` that suits this device."""
        result = tf.ConfigProto(allow_soft_placement=True)
        if config is not None:
            result.MergeFrom(config)
        # Memory is taken as it is needed, so that several jobs can share a card.
        result.gpu_options.allow_growth = True
        if _kept:
            result.gpu_options.visible_device_list = ",".join(map(str, _kept))
        if self.kind == "cpu":
            result.device_count["GPU"] = 0
            result.device_count["CPU"] = max(result.device_count.get("CPU", 1), self.index + 1)
        return result


def keep_to(device: str | Device) -> None:
    """From now on, let this process's pinned sessions and servers open only the cards named here.

    Otherwise one that uses a card opens them all, takes memory on each, and fails if any is full or
    broken. Call it before the first of them is made. One that is pinned to the CPU opens no card.
    """
    device = Device.parse(device)
    if device.kind == "gpu" and device.index not in _kept:
        _kept.append(device.index)


def count_gpus() -> int:
    """All that the process could use. Counting opens none of them."""
    return len(tf.config.experimental.list_physical_devices("GPU"))


def probe(device: Device) -> str | None:
    """Train a convolution on the device; return None if that works, else what went wrong.

    It runs in a child process because a bad CUDA set-up can abort the process that tries it.
    """
    try:
        run_module(["tf1compat.session.probe", str(device)], "a test convolution", PROBE_SECONDS)
    except ChildError as error:
        return ": ".join(str(error).splitlines())
    return None


def choose_device(request: str = "auto") -> Device:
    """Resolve `auto`, `cpu`, `gpu` or `gpu:N` to a device that works.

    Only `auto` falls back to the CPU, and then `reason` says why.
    """
    if request == "auto":
        problems: list[str] = []
        for index in range(count_gpus()):
            problem = probe(Device("gpu", index))
            if problem is None:
                return Device("gpu", index, "; ".join(["it passed a test convolution", *problems]))
            problems.append(f"on gpu:{index} {problem}")
        return Device(reason="; ".join(problems) or _NONE_SEEN)
    device = Device.parse(request)
    if device.kind == "gpu":
        gpus = count_gpus()
        problem = probe(device) if device.index < gpus else f"TensorFlow sees {gpus or 'no'} GPU(s)"
        if problem:
            cause = f"on {device} {problem}" if gpus else _NONE_SEEN
            advice = _advice(cause) if device.index < gpus or not gpus else None
            raise DeviceError(
                f"Cannot use {device}: {problem}. Choose another device, such as cpu."
                + (f"\n{advice}" if advice else "")
            )
    return Device(device.kind, device.index, "as asked")


def why_gpu_unused(device: Device) -> str | None:
    """Say why `choose_device` passed over a card that nvidia-smi shows, and how to mend that.

    None if the machine has no such card, or if `device` is what was asked for.
    """
    passed_over = device.reason == _NONE_SEEN or _FAILED.search(device.reason)
    return _advice(device.reason) if passed_over else None


def _advice(reason: str) -> str | None:
    try:
        cards, driver = find_cards()
    except ChildError as error:
        said = ": ".join(str(error).splitlines())
        return f"No GPU can be used, since {said}. {gpu_advice.MEND_THE_DRIVER}"
    if not cards:
        return None
    versions = installed_versions()
    cuda = tf.test.is_built_with_cuda()
    build = gpu_advice.Build(tf.__version__, cuda, by_nvidia(versions), versions.get(CUDNN, ""))
    names = ", ".join(dict.fromkeys(card.name for card in cards))
    failed = _FAILED.search(reason)
    if failed:
        fix = gpu_advice.fix_for_failure(reason, failed[1], cards, build)
        return f"{failed[1]} ({names}) is unused, since it failed its test. {fix}"
    cause, fix = gpu_advice.why_unseen(cards, build, driver)
    return f"The {names} is unused, since {cause}. {fix}"


def pinned_graph(device: str | Device, graph: Any = None) -> Any:
    """Return a graph whose every new operation goes to `device`, whichever thread makes it."""
    graph = tf.Graph() if graph is None else graph
    path = Device.parse(device).path
    # The outermost device function has the last word. Its scope stays open as long as the graph.
    graph.tf1compat_pin = graph.device(lambda op: path)
    graph.tf1compat_pin.__enter__()
    return graph


def verify_placement(
    partition_graphs: Iterable[Any], device_for: Callable[[Any], Device | None]
) -> None:
    """Raise unless every convolution, product and update of a step ran on `device_for(node)`."""
    for partition in partition_graphs:
        for node in partition.node:
            device = device_for(node) if _HEAVY.search(node.op) else None
            if device is not None and not node.device.endswith(device.path):
                raise DeviceError(
                    f"{node.name} ({node.op}) ran on {node.device}, not on {device}. Build the "
                    "graph with pinned_graph or Cluster.device_setter, and check that the device "
                    "supports the data type."
                )
