"""Ask Linux which user is at the other end of a TCP connection. See sock_diag(7)."""

from __future__ import annotations

import errno
import functools
import ipaddress
import os
import socket
import struct
import sys
import time
from typing import Any

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _IS_A_REQUEST = 4, 20, 1
_ESTABLISHED = 1
_ANY_STATE, _NO_COOKIE = 0xFFFFFFFF, b"\xff" * 8
_HEADER = struct.Struct("=IHHII")
_ANSWER = struct.Struct("=xB62xII")  # of `inet_diag_msg`: the state, the user and the inode


def peer_user(connection: socket.socket, seconds: float) -> int | None:
    """The id of the user who holds the other end, or None if that is not on this machine.

    That end has an owner only once it is accepted, which may take `seconds`. One that is closed
    has none, and raises `OSError`.
    """
    deadline = time.monotonic() + seconds
    ends = connection.getpeername(), connection.getsockname()
    while True:
        state, user, inode = _look_up(*ends) or (None, None, None)
        # The kernel also answers for a listener on that port, and for a socket that was closed,
        # which it may say is root's.
        if state == _ESTABLISHED and inode:
            return user
        if not _is_established(connection):
            raise ConnectionResetError("connection closed")
        if time.monotonic() >= deadline:
            if state is None:
                return None
            raise socket.timeout
        time.sleep(0.002)


def _is_established(connection: socket.socket) -> bool:
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == _ESTABLISHED


@functools.lru_cache(maxsize=None)
def why_unknowable() -> str | None:
    """None if this system tells who is at the other end of a connection, as a trial shows."""
    if sys.platform != "linux":
        return "it is not Linux"
    try:
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            listener.listen()
            with socket.create_connection(listener.getsockname(), 5), listener.accept()[0] as end:
                user = peer_user(end, 0)
    except OSError as error:
        return f"its kernel does not say whose a connection is ({error})"
    return None if user == os.geteuid() else "its kernel does not say whose a connection is"


def _look_up(source: Any, destination: Any) -> tuple[int, ...] | None:
    hosts = [_packed(address[0]) for address in (source, destination)]
    family = socket.AF_INET if len(hosts[0]) == 4 else socket.AF_INET6
    request = struct.pack("=BB2xI", family, socket.IPPROTO_TCP, _ANY_STATE)
    request += struct.pack("!HH16s16s4x8s", source[1], destination[1], *hosts, _NO_COOKIE)
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _IS_A_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.connect((0, 0))  # from now on, nobody else can answer
        kernel.send(header + request)
        answer = kernel.recv(4096)
    if _HEADER.unpack_from(answer)[1] == _SOCK_DIAG_BY_FAMILY:
        return _ANSWER.unpack_from(answer, _HEADER.size)
    number = -struct.unpack_from("=i", answer, _HEADER.size)[0]
    if number != errno.ENOENT:
        raise OSError(number, os.strerror(number))
    return None


def _packed(host: str) -> bytes:
    address = ipaddress.ip_address(host.partition("%")[0])
    return (getattr(address, "ipv4_mapped", None) or address).packed
