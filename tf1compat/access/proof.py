"""What the two ends of a connection prove to each other before anything else passes."""

from __future__ import annotations

import functools
import os
import socket
from dataclasses import dataclass
from typing import TYPE_CHECKING, Iterable

from tf1compat.access import owners
from tf1compat.access.errors import MAKE_A_SECRET, OPT_OUT, AccessError, Unproven
from tf1compat.core import network

if TYPE_CHECKING:
    from tf1compat.access.secret import Secret


@dataclass(frozen=True)
class Access:
    """Who belongs to a cluster: those who hold the file `secret`, everyone if it is `exposed`, and
    otherwise this user's processes on this machine."""

    secret: str = ""
    exposed: bool = False

    @classmethod
    def of(cls, secret: str | os.PathLike[str] | None, expose: bool) -> Access:
        """From the options as a user gives them."""
        if secret and expose:
            cause = "A cluster is either closed by a secret or exposed."
            raise AccessError(cause, "Give {secret} or {expose}, not both.")
        return cls(os.path.abspath(os.path.expanduser(secret)) if secret else "", expose)

    def require(self, addresses: Iterable[str] = ()) -> None:
        """Raise unless strangers can be kept from tasks at these addresses, or need not be."""
        if self.exposed:
            return
        why = owners.why_unknowable()
        if why:
            raise AccessError(f"This system cannot keep others out of a cluster: {why}.", OPT_OUT)
        if self.secret:
            load_secret(self.secret)
            return
        for address in addresses:
            if not network.is_on_this_machine(address):
                raise AccessError(
                    f"{address} is on another host, and between hosts a cluster needs a secret.",
                    f"{MAKE_A_SECRET} {OPT_OUT}",
                )

    def connect(self, host: str, port: int, seconds: float) -> socket.socket:
        """A connection to a server that has given its proof. Raises `Unproven` or `OSError`."""
        connection = socket.create_connection((host, port), seconds)
        try:
            if self.secret:
                return load_secret(self.secret).call(connection)
            if not self.exposed:
                _require_this_user(connection, seconds)
            return connection
        except BaseException:
            connection.close()
            raise

    def admit(self, connection: socket.socket, seconds: float) -> socket.socket:
        """The connection of a caller who has given its proof. Raises `Unproven` or `OSError`."""
        connection.settimeout(seconds)
        if self.secret:
            return load_secret(self.secret).answer(connection)
        _require_this_user(connection, 0)
        return connection


@functools.lru_cache(maxsize=None)
def load_secret(path: str) -> Secret:
    # Every launched Python imports this module as it starts, and most need no `ssl`.
    from tf1compat.access.secret import Secret

    return Secret(path)


def _require_this_user(connection: socket.socket, seconds: float) -> None:
    user = owners.peer_user(connection, seconds)
    if user is None:
        raise Unproven("it is not on this machine")
    if user != os.geteuid():
        raise Unproven(f"it belongs to another user, with the id {user}")


_for_the_process: Access | None = None


def adopt(access: Access) -> None:
    """Make `access` that of every cluster and session of this process that names none."""
    global _for_the_process
    _for_the_process = access


def adopted() -> Access | None:
    return _for_the_process
