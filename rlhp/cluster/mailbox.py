"""Named slots on the parameter server, each holding one whole bundle and a version.

A slot has one writer. A thread keeps a local copy in step, and writes again whatever the server turns
out to lack, so a cut link or a restarted server only delays the roles.
"""

from __future__ import annotations

import logging
import secrets
import threading
import time
from typing import Any, Callable, Sequence

import tf1compat
from rlhp.cluster.task import usage_errors
from rlhp.core.bundle import Bundle, DamagedBundle
from rlhp.system import threads
from tf1compat import tf

log = logging.getLogger(__name__)
# Looks take CPU time from the training. While an answer is awaited, the pause between looks grows from
# the first of these to the second; at other times it is the third.
QUICKEST, SLOWEST, IDLE = 0.002, 0.04, 0.2
RECONNECT_SECONDS = 0.3


class _Slot:
    """Version 0 means that nothing has been written since the server started."""

    def __init__(self, name: str) -> None:
        name = name.replace(":", "_")
        self._data = tf.Variable("", name=f"{name}/data", use_resource=True)
        self._version = tf.Variable(0, dtype=tf.int64, name=f"{name}/version", use_resource=True)
        self.name, self.data = name, self._data.read_value()
        self.version = tf.cond(
            self._version.is_initialized(), self._version.read_value, lambda: tf.zeros([], tf.int64)
        )

    def make_writable(self) -> None:
        self._new = tf.placeholder(tf.string, []), tf.placeholder(tf.int64, [])
        self._commit = tf1compat.ExactlyOnce(self.name, self._assign)

    def _assign(self) -> Any:
        with tf.control_dependencies([self._data.assign(self._new[0], read_value=False)]):
            return self._version.assign(self._new[1], read_value=False)

    def write(self, session: Any, data: bytes, version: int) -> None:
        self._commit.commit(session, dict(zip(self._new, (data, version))))


class Mailbox:
    def __init__(
        self,
        target: str,
        writes: Sequence[str],
        reads: Sequence[str],
        timeout: float,
        fail: Callable[[BaseException], None],
    ) -> None:
        self._target, self._timeout, self._reads = target, timeout, reads
        with tf.Graph().as_default() as self._graph, tf.device("/job:ps/task:0/cpu:0"):
            self._slots = {name: _Slot(name) for name in {*writes, *reads}}
            for name in writes:
                self._slots[name].make_writable()
            self._versions = tf.stack([slot.version for slot in self._slots.values()])
        self._awaited: set[str] = set()
        self._pause = QUICKEST
        self._posted: dict[str, tuple[int, bytes]] = {}
        self._stored: dict[str, int] = {}
        self._seen: dict[str, tuple[int, Bundle]] = {}
        self._wake, self._news = threading.Event(), threading.Event()
        self._closed = False
        self.connected = False
        self.recoveries = 0
        self._thread = threads.started("mailbox", self._work, fail)

    def post(self, name: str, bundle: Bundle, awaits: Sequence[str] = ()) -> None:
        """Until the slots that it `awaits` have changed, they are watched closely."""
        if awaits:
            self._awaited, self._pause = set(awaits), QUICKEST
        self._posted[name] = secrets.randbits(62) + 1, bundle.to_bytes()
        self._wake.set()

    def latest(self, name: str) -> Bundle | None:
        """The last bundle that arrived whole. It is the same object until another arrives."""
        return self._seen.get(name, (0, None))[1]

    def wait(self, seconds: float) -> None:
        """Return when something has arrived since the last call, or after `seconds`."""
        self._news.wait(seconds)
        self._news.clear()

    def close(self, seconds: float = 3.0) -> None:
        """Give what was posted a moment to reach the server, then stop."""
        deadline = time.monotonic() + seconds
        while self.connected and time.monotonic() < deadline:
            if all(self._stored.get(name) == post[0] for name, post in self._posted.items()):
                break
            time.sleep(QUICKEST)
        self._closed = True
        self._wake.set()
        self._thread.join(1)

    def _work(self, fail: Callable[[BaseException], None]) -> None:
        # Every write is guarded, and `Heartbeats` bounds the outage as a whole.
        policy = tf1compat.RetryPolicy(seconds=2.0, step_timeout=self._timeout / 2)
        config = tf.ConfigProto(device_filters=["/job:ps"])
        passing = {
            tf1compat.Fault[name] for name in ("DUPLICATE", "PEER_LOST", "RESTARTED", "TIMEOUT")
        }
        while not self._closed:
            try:
                with usage_errors(), tf1compat.Session(
                    self._target, self._graph, config, retry=policy
                ) as session:
                    self._keep_in_step(session)
            except Exception as error:
                if tf1compat.classify(error) not in passing:
                    fail(error)
                    return
                log.debug("No link to the parameter server: %s", error)
                self.recoveries += self.connected
                self.connected = False
                time.sleep(RECONNECT_SECONDS)

    def _keep_in_step(self, session: Any) -> None:
        while not self._closed:
            self._wake.clear()
            self._stored = dict(zip(self._slots, session.run(self._versions)))
            self.connected = True
            for name in self._reads:
                if self._stored[name] not in (0, self._seen.get(name, (0,))[0]):
                    self._fetch(session, name)
            for name, (version, data) in list(self._posted.items()):
                if self._stored[name] != version:
                    self._slots[name].write(session, data, version)
                    self._stored[name] = version
            self._pause = min(self._pause * 1.3, SLOWEST)
            self._wake.wait(self._pause if self._awaited else IDLE)

    def _fetch(self, session: Any, name: str) -> None:
        try:
            bundle = Bundle.from_bytes(session.run(self._slots[name].data))
        except DamagedBundle as error:
            log.warning("Fetching %s again, because %s.", name, error)
            self.recoveries += 1
            time.sleep(RECONNECT_SECONDS)
            return
        self._awaited.discard(name)
        self._seen[name] = self._stored[name], bundle
        self._news.set()
