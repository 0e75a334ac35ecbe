"""Choose a device and pin a graph to it. The package itself offers the same names."""

from tf1compat.session.devices import (
    Device,
    DeviceError,
    choose_device,
    keep_to,
    pinned_graph,
    why_gpu_unused,
)

__all__ = ["Device", "DeviceError", "choose_device", "keep_to", "pinned_graph", "why_gpu_unused"]
