"""Keep a listening port of this process from other hosts. Linux only; needs no privileges."""

from __future__ import annotations

import socket
import sys

from tf1compat.cluster.access import listeners, packets
from tf1compat.cluster.layout import ClusterError
from tf1compat.core.network import is_loopback

_SO_BINDTODEVICE = 25
_INTERFACE_INDEX = 0xFFFFF008  # SKF_AD_OFF + SKF_AD_IFINDEX
_WAY_OUT = (
    "Anyone who reaches that port could run code here. Use in-process mode, or close the port "
    "with a firewall and pass confine=False."
)


def confine_port(port: int) -> None:
    """Let only loopback traffic reach `port`, and hang up on whoever else has come in so far."""
    if sys.platform != "linux":
        raise ClusterError(f"Port {port} can be confined to localhost only on Linux. {_WAY_OUT}")
    found = 0
    for listener in listeners.listeners_on(port):
        _confine(listener, port)
        found += 1
    if not found:
        raise ClusterError(f"Found no listener on port {port} to confine. {_WAY_OUT}")
    listeners.hang_up(port, lambda peer: is_loopback(f"{peer}:{port}"))


def _confine(listener: socket.socket, port: int) -> None:
    errors = []
    # Either is enough. Binding makes outsiders fail at once, but takes root before Linux 5.7.
    # The filter also stops handshakes that are under way, but takes root on the newest kernels.
    for confine in (_bind_to_loopback, _filter_for_loopback):
        try:
            confine(listener)
        except OSError as error:
            errors.append(error)
    if len(errors) == 2:
        raise ClusterError(f"Cannot confine port {port} to localhost: {errors[0]}. {_WAY_OUT}")


def _bind_to_loopback(listener: socket.socket) -> None:
    listener.setsockopt(socket.SOL_SOCKET, _SO_BINDTODEVICE, b"lo\0")


def _filter_for_loopback(listener: socket.socket) -> None:
    load = (packets.LOAD, 0, 0, _INTERFACE_INDEX)
    skip_unless_loopback = (packets.IF_EQUAL, 0, 1, socket.if_nametoindex("lo"))
    packets.attach_filter(listener, [load, skip_unless_loopback, packets.KEEP, packets.DROP])
