"""Start the relays of this process, and find the addresses by which gRPC goes through them."""

from __future__ import annotations

import json
import logging
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import Iterable

from tf1compat.access.errors import OPT_OUT, AccessError
from tf1compat.access.listeners import Gate
from tf1compat.access.proof import Access
from tf1compat.core import network

log = logging.getLogger(__name__)

START_SECONDS = 60.0
_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from tf1compat.access.relay import main; main(sys.argv[2])"
)
# A forked child goes on using these: a relay lasts until the last of the family has died.
_outlets: dict[tuple[str, Access], str] = {}
own_targets: dict[str, int] = {}  # of the servers behind this process's gates, with their ports


def open_gate(gate: Gate, target: str, access: Access) -> None:
    """Serve the port of the server that has `target`."""
    _Relay(access, gates=[gate])
    own_targets[target] = gate.port


def routes_to(addresses: Iterable[str], access: Access, patient: bool) -> dict[str, str]:
    """For each address, the one that gRPC is to dial in its place. `relay` explains `patient`."""
    routes = {address: address for address in addresses}
    if access.exposed:
        return routes
    new = {}
    for address in routes:
        parts = network.split_address(address)
        if parts is None:
            raise AccessError(
                f"Cannot guard the way to {address!r}, which is not host:port.", OPT_OUT
            )
        is_own = parts[1] in own_targets.values() and network.is_loopback(address)
        if is_own and not access.secret:
            continue  # Nobody else can be behind a port that this process holds.
        if (address, access) not in _outlets:
            new[address] = (_loopback_listener(), *parts)
    if new:
        _Relay(access, outlets=list(new.values()), patient=patient)
    for address, (listener, _, _) in new.items():
        _outlets[address, access] = f"127.0.0.1:{listener.getsockname()[1]}"
    return {address: _outlets.get((address, access), address) for address in routes}


def _loopback_listener() -> socket.socket:
    listener = socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    return listener


class _Relay:
    """A relay's process, which is started again if it is killed.

    This process holds the listeners too, so that their ports are never free for another to take.
    """

    # A forked child loses the thread that would keep these from being collected.
    _all: list[_Relay] = []

    def __init__(
        self,
        access: Access,
        gates: Iterable[Gate] = (),
        outlets: Iterable[tuple[socket.socket, str, int]] = (),
        patient: bool = False,
    ) -> None:
        self._gates, self._outlets = list(gates), list(outlets)
        self._access, self._patient = access, patient
        self._start()
        self._all.append(self)
        threading.Thread(target=self._keep_alive, name="tf1compat relay", daemon=True).start()

    def _start(self) -> None:
        gates = [(gate.public.fileno(), gate.private) for gate in self._gates]
        outlets = [(listener.fileno(), host, port) for listener, host, port in self._outlets]
        orders = {"gates": gates, "outlets": outlets, "patient": self._patient}
        orders["secret"] = self._access.secret
        package_folder = str(Path(__file__).resolve().parents[2])
        self._lifeline, its_end = socket.socketpair()
        try:
            with its_end:
                subprocess.run(
                    [
                        sys.executable,
                        "-I",
                        "-S",
                        "-c",
                        _PROGRAM,
                        package_folder,
                        json.dumps(orders),
                    ],
                    stdin=its_end.fileno(),
                    stdout=subprocess.DEVNULL,
                    pass_fds=[*(fd for gate in gates for fd in gate), *(o[0] for o in outlets)],
                    cwd=os.sep,
                    start_new_session=True,
                    timeout=START_SECONDS,
                )
            self._lifeline.settimeout(START_SECONDS)
            if not self._lifeline.recv(1):
                raise OSError("it ended at once")
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = f"Cannot start the relay that keeps others out of the cluster: {error}."
            raise AccessError(cause, OPT_OUT) from None
        self._lifeline.settimeout(None)

    def _keep_alive(self) -> None:
        try:
            while not self._lifeline.recv(1):
                log.warning("A relay of the cluster has died. Starting it again.")
                self._lifeline.close()
                self._start()
        except AccessError as error:
            log.error("%s This task is cut off; start it again.", error.cause)
