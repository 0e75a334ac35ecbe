"""Addresses and ports: read them, reserve them, and keep them from a proxy."""

from __future__ import annotations

import ipaddress
import os
import re
import socket
from typing import Iterable

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9_][A-Za-z0-9_.-]*)):([0-9]{1,5})")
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


def is_on_this_machine(address: str) -> bool:
    """Whether the host of `host:port` is loopback, or a name or address of one of our interfaces."""
    if is_loopback(address):
        return True
    try:
        family, _, _, _, place = socket.getaddrinfo(host_of(address), 0)[0]
        with socket.socket(family) as trial:
            trial.bind(place)
    except (OSError, UnicodeError):
        return False
    return True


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


def bypass_http_proxy(addresses: Iterable[str], old_grpc: bool) -> None:
    """gRPC obeys `http_proxy` even within a cluster, where a proxy seldom finds the tasks.

    The gRPC in TensorFlow 1 is too old for `no_grpc_proxy`, and reads only `no_proxy`.
    """
    if any(os.environ.get(name) for name in _PROXY_VARIABLES):
        names = ("no_grpc_proxy", "no_proxy", "NO_PROXY")[old_grpc:]
        listed = next((os.environ[name] for name in names if name in os.environ), "").split(",")
        hosts = dict.fromkeys([*listed, *map(host_of, addresses)])
        os.environ[names[0]] = ",".join(filter(None, hosts))
