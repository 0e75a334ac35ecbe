"""Admit only certain hosts to a listening port of this process. Linux only; needs no privileges."""

from __future__ import annotations

import ipaddress
import logging
import socket
import sys
import threading
import time
from typing import Iterable

from tf1compat.cluster.access import listeners
from tf1compat.cluster.access.doorman import Doorman
from tf1compat.cluster.access.packets import Network, Sieve
from tf1compat.cluster.layout import ClusterError
from tf1compat.core.network import split_address

log = logging.getLogger(__name__)

# A host may get its name only when it starts, and another address when it starts again.
LOOK_UP_SECONDS = 5.0
_THIS_MACHINE = ("127.0.0.0/8", "::1")


def check_hosts(hosts: str | Iterable[str]) -> list[str]:
    """Return host names, addresses and networks as a list, or raise which one is none of these."""
    hosts = [hosts] if isinstance(hosts, str) else list(hosts)
    for host in hosts:
        if not (isinstance(host, str) and _networks_of(host)):
            raise ClusterError(
                f"Cannot admit {host!r}: give a host's name that resolves, an address with no "
                "port, or a network such as 10.0.0.0/24."
            )
    return hosts


def admit_only(port: int, hosts: Iterable[str]) -> None:
    """Let only `hosts` and this machine reach `port`, and hang up on whoever else has come in."""
    if sys.platform != "linux":
        raise ClusterError(f"The hosts that reach port {port} can be limited only on Linux.")
    known = {host: _networks_of(host) for host in (*_THIS_MACHINE, *hosts)}
    networks = set().union(*known.values())
    sieves: list[Sieve | Doorman] = [Sieve(listener) for listener in listeners.listeners_on(port)]
    if not sieves:
        raise ClusterError(f"Found no listener on port {port} to guard.")
    try:
        for sieve in sieves:
            sieve.admit(networks)
    except OSError as error:
        raise ClusterError(f"Cannot limit the hosts that reach port {port}: {error}.") from None
    listeners.hang_up(port, lambda peer: any(_network(peer).overlaps(n) for n in networks))
    try:
        for listener in list(map(listeners.copy, listeners.listeners_on(port))):
            with listener:
                sieves.append(Doorman(listener, networks))
    except OSError as error:
        log.warning("Port %d cannot name the hosts that it refuses: %s.", port, error)
    for host in known:
        if not known[host]:
            log.warning("%s has no address. Port %d will admit it once it has one.", host, port)
    names = [host for host in known if not _is_numeric(host)]
    if names:
        threading.Thread(target=_follow, args=(names, known, sieves), daemon=True).start()


def _follow(
    names: list[str], known: dict[str, set[Network]], sieves: list[Sieve | Doorman]
) -> None:
    while True:
        time.sleep(LOOK_UP_SECONDS)
        # A look-up that fails shuts nobody out.
        found = {name: _networks_of(name) or known[name] for name in names}
        moved = [name for name in names if found[name] != known[name]]
        known.update(found)
        try:
            for sieve in sieves if moved else ():
                sieve.admit(set().union(*known.values()))
        except OSError as error:
            log.warning("Cannot admit %s at its new address: %s.", ", ".join(moved), error)


def _networks_of(host: str) -> set[Network]:
    if _is_numeric(host):
        return {_network(host)}
    if not split_address(f"{host}:1"):
        return set()
    try:
        return {_network(str(found[4][0])) for found in socket.getaddrinfo(host, None)}
    except (OSError, ValueError):
        return set()


def _is_numeric(host: str) -> bool:
    try:
        _network(host)
    except ValueError:
        return False
    return True


def _network(text: str) -> Network:
    network = ipaddress.ip_network(text.strip("[]").partition("%")[0], strict=False)
    mapped = getattr(network.network_address, "ipv4_mapped", None)
    return ipaddress.ip_network((mapped, network.prefixlen - 96)) if mapped else network
