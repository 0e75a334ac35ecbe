"""What goes wrong with a cluster, and with the proof of who is in it."""

from __future__ import annotations


class ClusterError(ValueError):
    """A cluster is described wrongly, or one of its tasks cannot be started or reached."""


class AccessError(ClusterError):
    """Tasks cannot prove who they are, and to wait will not help.

    `way_out` has places for the words of the program that the user has called.
    """

    def __init__(self, cause: str, way_out: str) -> None:
        super().__init__(cause, way_out)
        self.cause, self.way_out = cause, way_out

    def worded(self, make: str, secret: str, expose: str) -> str:
        """`make` is the command that makes a secret, and the others name the two options."""
        return f"{self.cause} {self.way_out.format(make=make, secret=secret, expose=expose)}"

    def __str__(self) -> str:
        return self.worded(
            "python -m tf1compat secret FILE",
            "the launcher's --secret FILE (or a Cluster's secret=FILE)",
            "the launcher's --expose (or a Cluster's expose=True)",
        )


class Unproven(Exception):
    """The other end of a connection is there, but has not shown that it belongs to the cluster."""


MAKE_A_SECRET = (
    "Make a secret with `{make}`, copy that file to every host, and give it as {secret}."
)
SHARE_THE_SECRET = (
    "Give every task a copy of the same file as {secret}; `{make}` makes one. Tasks without a "
    "secret must be one user's, on one machine."
)
OPT_OUT = "To let whoever reaches the ports read and write your files, give {expose}."
