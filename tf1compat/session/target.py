"""The target of a session on a cluster. Needs no TensorFlow."""

from __future__ import annotations

from typing import Any

PS = "ps"


class Target(str):
    """A session target that also knows its task, and which other tasks its sessions may use.

    `host` is set in in-process mode, and then runs the steps in place of a server.
    `access` says what the server must prove.
    """

    task: str = ""
    pin: str | None = None
    device_filters: tuple[str, ...] = ()
    cluster: Any = None
    access: Any = None
    host: Any = None
