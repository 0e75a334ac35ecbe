"""Choose a device, pin a graph to it, and check where its operations really ran."""

from __future__ import annotations

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable

from tf1compat.core.backend import tf

PROBE_SECONDS = 120
# Soft placement may move bookkeeping (shapes, strings) to the host, but never these.
_HEAVY = re.compile(r"Conv[23]D|MatMul|^(Resource)?Apply")


class DeviceError(RuntimeError):
    """The device that was asked for is absent or broken, or the work ran elsewhere."""


@dataclass(frozen=True)
class Device:
    """One device of this process. `reason` says why `choose_device` took it."""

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
        return f"/device:{self.kind.upper()}:{self.index}"

    def configure(self, config: Any = None) -> Any:
        """Return a copy of a `ConfigProto` that suits this device."""
        result = tf.ConfigProto(allow_soft_placement=True)
        if config is not None:
            result.MergeFrom(config)
        # Memory is taken as it is needed, so that several jobs can share a card.
        result.gpu_options.allow_growth = True
        if self.kind == "cpu":
            result.device_count["GPU"] = 0
            result.device_count["CPU"] = max(result.device_count.get("CPU", 1), self.index + 1)
        return result


def count_gpus() -> int:
    return len(tf.config.experimental.list_physical_devices("GPU"))


def probe(device: Device) -> str | None:
    """Train a convolution on the device; return None if that works, else what went wrong.

    It runs in a child process because a bad CUDA set-up can abort the process that tries it.
    """
    try:
        child = subprocess.run(
            [sys.executable, "-m", "tf1compat.session.probe", str(device)],
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"a test convolution did not finish in {PROBE_SECONDS} s"
    if child.returncode == 0:
        return None
    last_words = child.stdout.strip() or "\n".join(child.stderr.strip().splitlines()[-3:])
    return f"a test convolution failed: {last_words or f'exit status {child.returncode}'}"


def choose_device(request: str = "auto") -> Device:
    """Resolve `auto`, `cpu`, `gpu` or `gpu:N` to a device that works.

    Only `auto` falls back to the CPU, and then `reason` says why.
    """
    if request == "auto":
        problems = []
        for index in range(count_gpus()):
            problem = probe(Device("gpu", index))
            if problem is None:
                return Device("gpu", index, "it passed a test convolution")
            problems.append(f"on gpu:{index} {problem}")
        return Device(reason="; ".join(problems) or "TensorFlow sees no GPU")
    device = Device.parse(request)
    if device.kind == "gpu":
        gpus = count_gpus()
        problem = probe(device) if device.index < gpus else f"TensorFlow sees {gpus or 'no'} GPU(s)"
        if problem:
            raise DeviceError(
                f"Cannot use {device}: {problem}. Choose another device, such as cpu."
            )
    return Device(device.kind, device.index, "as asked")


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
