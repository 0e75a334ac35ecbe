"""Keep a listening port of this process from other hosts. Linux only; needs no privileges."""

from __future__ import annotations

import contextlib
import ctypes
import os
import socket
import stat
import struct
import sys
from typing import Iterator

from tf1compat.cluster.layout import ClusterError
from tf1compat.core.network import is_loopback

_SO_BINDTODEVICE, _SO_ATTACH_FILTER = 25, 26
_INTERFACE_INDEX = 0xFFFFF008  # SKF_AD_OFF + SKF_AD_IFINDEX
_WAY_OUT = (
    "Anyone who reaches that port could run code here. Use in-process mode, or close the port "
    "with a firewall and pass confine=False."
)


def confine_port(port: int) -> None:
    """Let only loopback traffic reach `port`, and hang up on whoever else has come in so far."""
    if sys.platform != "linux":
        raise ClusterError(f"Port {port} can be confined to localhost only on Linux. {_WAY_OUT}")
    listeners = 0
    for found in _sockets_on(port):
        if found.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            _confine(found, port)
            _drop_backlog(found)
            listeners += 1
    if not listeners:
        raise ClusterError(f"Found no listener on port {port} to confine. {_WAY_OUT}")
    for found in _sockets_on(port):
        with contextlib.suppress(OSError):
            if not is_loopback(f"{found.getpeername()[0]}:{port}"):
                found.shutdown(socket.SHUT_RDWR)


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
    program = [
        (0x20, 0, 0, _INTERFACE_INDEX),  # load the interface that the packet came in on
        (0x15, 0, 1, socket.if_nametoindex("lo")),  # unless that is lo, skip a line
        (0x06, 0, 0, 0xFFFFFFFF),  # keep the packet
        (0x06, 0, 0, 0),  # drop it
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    listener.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, header)


def _drop_backlog(listener: socket.socket) -> None:
    # gRPC's listener does not block, so this ends. A local task that is dropped connects again.
    with contextlib.suppress(OSError):
        while not os.get_blocking(listener.fileno()):
            listener.accept()[0].close()


def _sockets_on(port: int) -> Iterator[socket.socket]:
    """Copies of this process's TCP sockets whose own port is `port`."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        try:
            # Only sockets are copied: closing the copy of a file would release its locks.
            if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                continue
            found = socket.socket(fileno=os.dup(descriptor))
        except OSError:
            continue
        with found:
            internet = found.family in (socket.AF_INET, socket.AF_INET6)
            if internet and found.type == socket.SOCK_STREAM and found.getsockname()[1] == port:
                yield found
