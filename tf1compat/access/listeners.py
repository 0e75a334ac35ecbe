"""Take its port away from a TensorFlow server, and give it a socket that has no name. Linux only.

TensorFlow always listens on every interface, and does not hand out its listener. So that one is
found among the process's descriptors, and another is put under its number.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import re
import socket
import struct
import tempfile
import time
from pathlib import Path
from typing import Iterator, NamedTuple

WATCH_SECONDS = 10.0
_SO_ATTACH_REUSEPORT_CBPF = 51
_CHOOSE_THE_FIRST = struct.pack("HBBI", 0x06, 0, 0, 0)  # classic BPF for `return 0`
_EPOLL_ADD, _EPOLL_DELETE = 1, 2
_EPOLL_EVENT = struct.Struct("=IQ" if platform.machine() == "x86_64" else "IQ")


class Gate(NamedTuple):
    """`public` listens on the server's port. The descriptor `private` is the only way to the server."""

    public: socket.socket
    private: int

    @property
    def port(self) -> int:
        return self.public.getsockname()[1]


@contextlib.contextmanager
def shielded(port: int) -> Iterator[None]:
    """Meanwhile, a listener that shares `port` by SO_REUSEPORT gets no connection."""
    program = ctypes.create_string_buffer(_CHOOSE_THE_FIRST)
    steering = struct.pack("HP", 1, ctypes.addressof(program))
    with contextlib.ExitStack() as shields:
        # Linux chooses among the listeners of one family, and gRPC may take either.
        for family in (socket.AF_INET, socket.AF_INET6):
            try:
                shield = shields.enter_context(socket.socket(family))
            except OSError:
                continue  # The kernel has no IPv6, so gRPC has none either.
            if family == socket.AF_INET6:
                shield.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
                shield.setsockopt(socket.SOL_SOCKET, option, 1)
            shield.bind(("", port))
            shield.listen()
            shield.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_REUSEPORT_CBPF, steering)
        yield


def listening_on(port: int) -> set[int]:
    """The descriptors of this process's TCP listeners on `port`."""
    found = set()
    for descriptor in _descriptors():
        with contextlib.suppress(OSError):
            # Only sockets are copied: closing the copy of a file would release its locks.
            is_socket = os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:")
            if is_socket and _listens_on(descriptor, port):
                found.add(descriptor)
    return found


def _listens_on(descriptor: int, port: int) -> bool:
    blocking = os.get_blocking(descriptor)
    with socket.socket(fileno=os.dup(descriptor)) as copy:
        if copy.gettimeout():  # A program's default timeout has just reached the original too.
            os.set_blocking(descriptor, blocking)
        if copy.family not in (socket.AF_INET, socket.AF_INET6):
            return False
        listens = copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
        return bool(listens) and copy.getsockname()[1] == port


def take_over(port: int, others: set[int]) -> Gate:
    """Put a nameless socket in the place of gRPC's listeners, which must not have accepted anyone.

    They are those on `port` apart from `others`. Some releases make one for each of their threads.
    """
    watches = _await_watches(port, others)
    public = socket.socket(fileno=os.dup(min(watches)))
    public.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 0)
    with socket.socket(socket.AF_UNIX) as hidden:
        private = _bind_and_unname(hidden)
        hidden.listen(socket.SOMAXCONN)
        hidden.setblocking(False)
        # An epoll follows the socket and not its number, so each has to be told.
        for descriptor, its_watches in watches.items():
            for epoll, event in its_watches:
                _control(epoll, _EPOLL_DELETE, descriptor, event)
            os.dup2(hidden.fileno(), descriptor, inheritable=False)
            for epoll, event in its_watches:
                _control(epoll, _EPOLL_ADD, descriptor, event)
    return Gate(public, private)


def _bind_and_unname(hidden: socket.socket) -> int:
    """Return a descriptor of the socket's file, which is deleted, so that only its holders get in."""
    with tempfile.TemporaryDirectory() as name:
        folder = os.open(name, os.O_PATH)
        try:
            path = f"/proc/self/fd/{folder}/server"  # the folder's own name may be too long to bind
            hidden.bind(path)
            return os.open(path, os.O_PATH)
        finally:
            os.close(folder)


def _await_watches(port: int, others: set[int]) -> dict[int, list[tuple[int, bytes]]]:
    """An older gRPC finishes after it has returned: it makes all its listeners, then watches them."""
    deadline = time.monotonic() + WATCH_SECONDS
    while time.monotonic() < deadline:
        watches = {found: list(_watches_of(found)) for found in listening_on(port) - others}
        if watches and all(watches.values()) and set(watches) == listening_on(port) - others:
            return watches
        time.sleep(0.005)
    raise OSError("gRPC has no listener that it waits for with epoll")


def _watches_of(descriptor: int) -> Iterator[tuple[int, bytes]]:
    """Each epoll that waits for `descriptor`, with the `epoll_event` that it was given."""
    entry = re.compile(rf"^tfd: +{descriptor} events: +(\w+) data: +(\w+)", re.MULTILINE)
    for epoll in _descriptors():
        with contextlib.suppress(FileNotFoundError):
            found = entry.search(Path(f"/proc/self/fdinfo/{epoll}").read_text())
            if found:
                yield epoll, _EPOLL_EVENT.pack(int(found[1], 16), int(found[2], 16))


def _control(epoll: int, operation: int, descriptor: int, event: bytes) -> None:
    """Python's own epoll cannot set an event's data, in which gRPC keeps a pointer."""
    if ctypes.CDLL(None, use_errno=True).epoll_ctl(epoll, operation, descriptor, event):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _descriptors() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/fd")]
