"""Make Linux drop the packets that come to a listener from outside some networks."""

from __future__ import annotations

import ctypes
import ipaddress
import os
import socket
import struct
from typing import Any, Collection, Iterator, Sequence, Tuple, Union

from tf1compat.cluster.access import listeners

Network = Union[ipaddress.IPv4Network, ipaddress.IPv6Network]
Line = Tuple[int, ...]

_SO_ATTACH_FILTER, _SO_ATTACH_REUSEPORT_CBPF, _TCP_MD5SIG_EXT, _WITH_PREFIX = 26, 51, 32, 1
# Classic BPF. An instruction is (code, lines to skip if true, lines to skip if false, operand).
LOAD, STORE, RECALL, AND, IF_EQUAL, RETURN = 0x20, 0x02, 0x60, 0x54, 0x15, 0x06
KEEP, DROP = (RETURN, 0, 0, 0xFFFFFFFF), (RETURN, 0, 0, 0)
_IP_HEADER = 0xFFF00000  # SKF_NET_OFF
_SOURCE_WORDS = {4: (3,), 6: (2, 3, 4, 5)}  # where a header of each version has its source


def attach_filter(listener: socket.socket, program: Sequence[Line]) -> None:
    _attach(listener, _SO_ATTACH_FILTER, program)


def steer(second: socket.socket, networks: Collection[Network]) -> None:
    """Of two listeners on one port, give the first the callers from `networks`, and `second` the rest."""
    to_first, to_second = (RETURN, 0, 0, 0), (RETURN, 0, 0, 1)
    _attach(second, _SO_ATTACH_REUSEPORT_CBPF, _program(networks, to_first, to_second))


def _attach(listener: socket.socket, option: int, program: Sequence[Line]) -> None:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    listener.setsockopt(socket.SOL_SOCKET, option, header)


class Sieve:
    """Which sources reach one listener. `admit` replaces them, and raises `OSError` if it cannot."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listeners.copy(listener)
        self._keyed: set[Network] = set()

    def admit(self, networks: Collection[Network]) -> None:
        try:
            attach_filter(self._listener, _program(networks, KEEP, DROP))
        except PermissionError:  # The newest kernels keep filters on TCP sockets for root.
            self._demand_signatures(set(_all_but(networks)))

    def _demand_signatures(self, networks: set[Network]) -> None:
        """Linux drops what lacks the signature (RFC 2385) set for its source, and nobody has ours."""
        if self._listener.family == socket.AF_INET:
            networks = {network for network in networks if network.version == 4}
        for network in networks - self._keyed:
            self._set_key(network, os.urandom(16))
            self._keyed.add(network)
        for network in self._keyed - networks:
            self._set_key(network, b"")
            self._keyed.remove(network)

    def _set_key(self, network: Network, key: bytes) -> None:
        family, address = self._listener.family, network.network_address.packed
        if family == socket.AF_INET6:  # Four bytes of flow label, and IPv4 as ::ffff:a.b.c.d.
            address = bytes(4) + (bytes(10) + b"\xff\xff") * (network.version == 4) + address
        fields = (family, address, _WITH_PREFIX, network.prefixlen, len(key), key)
        request = struct.pack("H2x124sBBH4x80s", *fields)
        self._listener.setsockopt(socket.IPPROTO_TCP, _TCP_MD5SIG_EXT, request)


def _program(networks: Collection[Network], inside: Line, outside: Line) -> list[Line]:
    program: list[Line] = []
    for word in range(6):
        program += [(LOAD, 0, 0, _IP_HEADER + 4 * word), (STORE, 0, 0, word)]
    for network in networks:
        masks, values = _words(network.netmask), _words(network.network_address)
        tests = [(0, 0xF0000000, network.version << 28)]
        tests += zip(_SOURCE_WORDS[network.version], masks, values)
        for left, (word, mask, value) in zip(reversed(range(len(tests))), tests):
            to_next_network = 3 * left + 1
            program += [(RECALL, 0, 0, word), (AND, 0, 0, mask)]
            program.append((IF_EQUAL, 0, to_next_network, value))
        program.append(inside)
    return [*program, outside]


def _words(address: Any) -> tuple[int, ...]:
    return struct.unpack(f"!{len(address.packed) // 4}I", address.packed)


def _all_but(networks: Collection[Network]) -> Iterator[Network]:
    for everything in map(ipaddress.ip_network, ("0.0.0.0/0", "::/0")):
        rest: list[Any] = [everything]
        same_version: list[Any] = [n for n in networks if n.version == everything.version]
        for network in ipaddress.collapse_addresses(same_version):
            around = next(part for part in rest if network.subnet_of(part))
            rest.remove(around)
            rest += around.address_exclude(network)
        yield from rest
