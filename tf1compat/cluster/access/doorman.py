"""Tell both sides when a host is refused.

The kernel drops a stranger's packets without a word. So a second listener shares the server's
port, and Linux steers the connections of strangers to it. It names them, answers why, and hangs up.
It protects nothing: the server's own listener drops strangers whether or not this one is there.
"""

from __future__ import annotations

import contextlib
import ipaddress
import logging
import socket
import threading
import time
from typing import Collection

from tf1compat.cluster.access import packets
from tf1compat.core.network import refusal

log = logging.getLogger(__name__)

MOST_NAMED = 20
_LINGER_SECONDS = 0.2


class Doorman:
    """Stands beside `listener`. Raises `OSError` if the kernel cannot steer connections."""

    def __init__(self, listener: socket.socket, networks: Collection[packets.Network]) -> None:
        self._port = listener.getsockname()[1]
        self._named: set[str] = set()
        self._door = socket.socket(listener.family)
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
                self._door.setsockopt(socket.SOL_SOCKET, option, 1)
            if listener.family == socket.AF_INET6:
                only = (socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
                self._door.setsockopt(*only, listener.getsockopt(*only))
            self._door.settimeout(None)
            self._door.bind(listener.getsockname())
            self._door.listen()
            self.admit(networks)
        except OSError:
            self._door.close()
            raise
        self._drop_early_callers()
        threading.Thread(target=self._turn_away, name="tf1compat doorman", daemon=True).start()

    def admit(self, networks: Collection[packets.Network]) -> None:
        packets.steer(self._door, networks)

    def _drop_early_callers(self) -> None:
        """Those that came before the steering began may be welcome, and will call again."""
        self._door.setblocking(False)
        with contextlib.suppress(OSError):
            while True:
                self._door.accept()[0].close()
        self._door.setblocking(True)

    def _turn_away(self) -> None:
        while True:
            try:
                connection, (host, *_) = self._door.accept()
            except OSError:  # The caller has gone, or the process is out of descriptors.
                time.sleep(_LINGER_SECONDS)
                continue
            address = ipaddress.ip_address(host.partition("%")[0])
            host = str(getattr(address, "ipv4_mapped", None) or address)
            self._name(host)
            with connection, contextlib.suppress(OSError):
                # To close with the greeting unread would reset the connection, and lose the answer.
                connection.settimeout(_LINGER_SECONDS)
                connection.recv(4096)
                connection.sendall(refusal(f"it refuses this host: start it with --admit {host}"))

    def _name(self, host: str) -> None:
        if host in self._named or len(self._named) >= MOST_NAMED:
            return
        self._named.add(host)
        log.warning(
            "Port %d refused a connection from %s, which the cluster does not name. To let that "
            "host run code here, start this task with --admit %s (in Python, admit=%r).%s",
            *(self._port, host, host, host),
            " Further hosts will not be named." if len(self._named) == MOST_NAMED else "",
        )
