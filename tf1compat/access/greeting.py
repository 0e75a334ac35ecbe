"""Ask whether a gRPC server is behind an address, and tell a caller why it is not let in."""

from __future__ import annotations

import re
import socket

from tf1compat.access.errors import Unproven
from tf1compat.access.proof import Access

# What every HTTP/2 client says first: the preface, and an empty SETTINGS frame.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_SETTINGS, _GOAWAY = b"\x04", b"\x07"
_NO_STREAM, _REFUSED = bytes(4), (7).to_bytes(4, "big")


class Refusal(str):
    """A reason that waiting will not cure: one end does not accept the other."""


def why_unreachable(host: str, port: int, seconds: float, access: Access) -> str | None:
    """Return None if a gRPC server answers in time, else what happened instead.

    Connecting is not enough, because connections are accepted for a frozen process too.
    """
    try:
        with access.connect(host, port, seconds / 2) as connection:
            connection.sendall(_GREETING)
            with connection.makefile("rb") as stream:
                header = stream.read(9)
                if header[3:4] == _GOAWAY:
                    return _reason_in(stream.read(min(200, int.from_bytes(header[:3], "big"))))
    except Unproven as error:
        return Refusal(error)
    except socket.timeout:
        return "no answer"
    except (OSError, UnicodeError) as error:
        return str(getattr(error, "strerror", None) or error).lower()
    if not header:
        return "connection closed"
    return None if header[3:4] == _SETTINGS else "something other than gRPC answers"


def _reason_in(body: bytes) -> str:
    reason = re.sub(r"[^ -~]", "?", body[8:].decode("latin-1")) or "connection closed"
    return Refusal(reason) if body[4:8] == _REFUSED else reason


def turn_away(connection: socket.socket, reason: str) -> None:
    """End the connection with a reason that `why_unreachable` gives back."""
    body = _NO_STREAM + _REFUSED + reason.encode()
    connection.recv(4096)  # to close with the greeting unread would reset it, and lose the answer
    connection.sendall(len(body).to_bytes(3, "big") + _GOAWAY + bytes(5) + body)
