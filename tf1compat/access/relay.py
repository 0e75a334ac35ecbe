"""The relay's process, which checks each connection and then passes its bytes on.

Threads of the task's own process would not do: TensorFlow stops every Python thread during some of
its remote calls, and a busy program would delay each message. This imports only the standard library.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import select
import signal
import socket
import ssl
import threading
import time
from typing import Callable

from tf1compat.access.errors import Unproven
from tf1compat.access.greeting import turn_away
from tf1compat.access.proof import Access, load_secret

PROOF_SECONDS = 20.0
REDIAL_SECONDS = 0.2
MOST_COMPLAINTS = 20
_CHUNK_BYTES = 256 * 1024
_READY = b"."
_complaints: set[str] = set()


def main(orders: str) -> None:
    """Serve until the task closes its end of the standard input, as it does when it dies."""
    if os.fork():  # A program that waits for all its children must not wait for this one.
        os._exit(0)
    # A scheduler signals every process of a job, and the tasks need their links in order to save.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    given = json.loads(orders)
    access = Access(given["secret"])
    if access.secret:
        load_secret(access.secret)
    for listener, private in given["gates"]:
        _in_thread(_serve, listener, functools.partial(_let_in, access, private))
    for listener, host, port in given["outlets"]:
        _in_thread(_serve, listener, _Outlet(access, host, port, given["patient"]).let_out)
    with contextlib.suppress(OSError):
        os.write(0, _READY)
        os.read(0, 1)
    os._exit(0)


def _in_thread(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _serve(descriptor: int, handle: Callable[[socket.socket], None]) -> None:
    def attend(connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            handle(connection)

    listener = socket.socket(fileno=descriptor)
    listener.setblocking(True)
    while True:
        try:
            _in_thread(attend, listener.accept()[0])
        except (OSError, RuntimeError):  # The caller has gone, or descriptors or threads ran out.
            time.sleep(REDIAL_SECONDS)


def _let_in(access: Access, private: int, connection: socket.socket) -> None:
    """From the cluster's port to the server, whose socket is the descriptor `private`."""
    caller = _admitted(access, connection)
    if caller:
        with caller, socket.socket(socket.AF_UNIX) as server:
            server.connect(f"/proc/self/fd/{private}")
            _pump(caller, server)


class _Outlet:
    """From the task's gRPC to another task.

    An outlet accepts a caller before it knows that the other task is there. If it then hangs up, an
    older gRPC fails calls that ought to wait. So it dials for as long as the caller stays: until
    that task has first come, or always if it is `patient`, for a TensorFlow whose calls all wait.
    """

    def __init__(self, access: Access, host: str, port: int, patient: bool) -> None:
        self._access, self._host, self._port = access, host, port
        self._patient, self._has_come = patient, False

    def let_out(self, caller: socket.socket) -> None:
        server = _admitted(Access(), caller) and self._dial(caller)
        if server:
            self._has_come = True
            with server:
                _pump(caller, server)

    def _dial(self, caller: socket.socket) -> socket.socket | None:
        hang_up = select.poll()
        hang_up.register(caller, select.POLLRDHUP)
        while True:
            try:
                return self._access.connect(self._host, self._port, PROOF_SECONDS)
            except Unproven as why:
                _complain(f"Nothing is sent to port {self._port} of {self._host}: {why}.")
                return None
            except OSError:
                if (self._has_come and not self._patient) or hang_up.poll(1000 * REDIAL_SECONDS):
                    return None


def _admitted(access: Access, connection: socket.socket) -> socket.socket | None:
    host, port = connection.getpeername()[0], connection.getsockname()[1]
    try:
        return access.admit(connection, PROOF_SECONDS)
    except Unproven as why:
        _complain(f"Port {port} refused a connection from {host.replace('::ffff:', '')}: {why}.")
        whom = "those who hold its secret" if access.secret else "its own user, on its own machine"
        turn_away(connection, f"it admits only {whom}")
        return None


def _complain(text: str) -> None:
    if text not in _complaints and len(_complaints) < MOST_COMPLAINTS:
        _complaints.add(text)
        last = " Further refusals will not be told." * (len(_complaints) == MOST_COMPLAINTS)
        with contextlib.suppress(OSError):
            os.write(2, f"tf1compat: {text}{last}\n".encode())


class _Flow:
    """One direction of a connection. It reads only when what it last read has been sent."""

    def __init__(self, source: socket.socket, sink: socket.socket) -> None:
        self._source, self._sink = source, sink
        self._buffer = memoryview(bytearray(_CHUNK_BYTES))
        self._unsent = self._buffer[:0]
        self.awaits = source.fileno(), select.POLLIN

    def advance(self) -> None:
        """Move bytes until one end would block, and note what to wait for."""
        try:
            while True:
                if not self._unsent:
                    end, event = self._source, select.POLLIN
                    self._unsent = self._buffer[: end.recv_into(self._buffer)]
                    if not self._unsent:
                        raise ConnectionResetError
                end, event = self._sink, select.POLLOUT
                self._unsent = self._unsent[end.send(self._unsent) :]
        except BlockingIOError:
            pass
        except ssl.SSLWantReadError:
            event = select.POLLIN
        except ssl.SSLWantWriteError:
            event = select.POLLOUT
        self.awaits = end.fileno(), event


def _pump(one: socket.socket, other: socket.socket) -> None:
    """Until an end closes, which raises `OSError`. TLS allows only one thread to a connection."""
    for end in (one, other):
        end.setblocking(False)
        if end.family != socket.AF_UNIX:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    flows = _Flow(one, other), _Flow(other, one)
    while True:
        events: dict[int, int] = {}
        for descriptor, event in (flow.awaits for flow in flows):
            events[descriptor] = events.get(descriptor, 0) | event
        waiting = select.poll()
        for descriptor, event in events.items():
            waiting.register(descriptor, event)
        ready = dict(waiting.poll())
        for flow in flows:
            if flow.awaits[0] in ready:
                flow.advance()
