"""Find the sockets behind a server of this process, which TensorFlow does not hand out. Linux only."""

from __future__ import annotations

import contextlib
import os
import socket
import stat
from typing import Callable, Iterator


def listeners_on(port: int) -> Iterator[socket.socket]:
    return (s for s in _sockets_on(port) if s.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))


def copy(original: socket.socket) -> socket.socket:
    """Not `original.dup()`, which would make gRPC's listener block."""
    return socket.socket(fileno=os.dup(original.fileno()))


def hang_up(port: int, is_welcome: Callable[[str], bool]) -> None:
    """End the connections that came in before the listeners were guarded, unless from a welcome host."""
    for listener in listeners_on(port):
        # gRPC's listener does not block, so this ends. A welcome task that is dropped connects again.
        with contextlib.suppress(OSError):
            while not os.get_blocking(listener.fileno()):
                listener.accept()[0].close()
    for found in _sockets_on(port):
        with contextlib.suppress(OSError):
            if not is_welcome(found.getpeername()[0]):
                found.shutdown(socket.SHUT_RDWR)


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
