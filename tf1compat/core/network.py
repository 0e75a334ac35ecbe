"""Addresses and ports: read them, reserve them, and ask whether a server is behind them."""

from __future__ import annotations

import ipaddress
import os
import re
import socket
from typing import Iterable

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9_][A-Za-z0-9_.-]*)):([0-9]{1,5})")
# What every HTTP/2 client says first: the preface, and an empty SETTINGS frame.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_SETTINGS, _GOAWAY = b"\x04", b"\x07"
_PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")


def split_address(address: str) -> tuple[str, int] | None:
    """Return the host and port of `host:port` or `[IPv6]:port`, or None if it is neither."""
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[3]) > 65535:
        return None
    return match[1] or match[2], int(match[3])


def host_of(address: str) -> str:
    return address.rpartition(":")[0].strip("[]")


def is_loopback(address: str) -> bool:
    """Whether `host:port` is, as written, on this machine's loopback interface."""
    host = host_of(address).lower()
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".") == "localhost"
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


def reserve_port(port: int = 0) -> socket.socket:
    """Hold a port, any free one by default, for as long as the returned socket is open.

    The socket is bound but does not listen. The kernel then hands the port to nobody who asks for
    a free one, while a server that names it (with SO_REUSEADDR, as gRPC does) can come and go.
    """
    try:
        holder = socket.socket(socket.AF_INET6)
        holder.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    except OSError:
        holder = socket.socket(socket.AF_INET)
    try:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("", port))
    except OSError:
        holder.close()
        raise
    return holder


def why_unreachable(host: str, port: int, seconds: float) -> str | None:
    """Return None if a gRPC server answers in time, else what happened instead.

    Connecting is not enough, because the kernel accepts connections for a frozen process too.
    """
    try:
        with socket.create_connection((host, port), seconds / 2) as connection:
            connection.sendall(_GREETING)
            with connection.makefile("rb") as stream:
                header = stream.read(9)
                if header[3:4] == _GOAWAY:
                    reason = stream.read(min(200, int.from_bytes(header[:3], "big")))[8:]
                    return re.sub(r"[^ -~]", "?", reason.decode("latin-1")) or "connection closed"
    except socket.timeout:
        return "no answer"
    except (OSError, UnicodeError) as error:
        return str(getattr(error, "strerror", None) or error).lower()
    if not header:
        return "connection closed"
    return None if header[3:4] == _SETTINGS else "something other than gRPC answers"


def refusal(reason: str) -> bytes:
    """The HTTP/2 frame that ends a connection, with a reason that `why_unreachable` gives back."""
    no_stream, refused = bytes(4), (7).to_bytes(4, "big")
    body = no_stream + refused + reason.encode()
    return len(body).to_bytes(3, "big") + _GOAWAY + bytes(5) + body


def bypass_http_proxy(addresses: Iterable[str], old_grpc: bool) -> None:
    """gRPC obeys `http_proxy` even within a cluster, where a proxy seldom finds the tasks.

    The gRPC in TensorFlow 1 is too old for `no_grpc_proxy`, and reads only `no_proxy`.
    """
    if any(os.environ.get(name) for name in _PROXY_VARIABLES):
        names = ("no_grpc_proxy", "no_proxy", "NO_PROXY")[old_grpc:]
        listed = next((os.environ[name] for name in names if name in os.environ), "").split(",")
        hosts = dict.fromkeys([*listed, *map(host_of, addresses)])
        os.environ[names[0]] = ",".join(filter(None, hosts))
