"""Who has the page open, and who has pressed Done."""

from __future__ import annotations

import threading
import time

PRESENT_SECONDS = 75  # browsers let a hidden tab speak only once a minute
RELOAD_SECONDS = 3  # for which a tab that has closed may only be reloading
MAX_VISITORS = 1000


class Visitors:
    """A visitor is a browser's tab, known by the id that it gives. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: dict[str, float] = {}
        self._done: set[str | None] = set()
        self._closed_at = float("-inf")

    def see(self, client: str, is_open: bool) -> None:
        with self._lock:
            self._seen.pop(client, None)
            if is_open and len(self._seen) < MAX_VISITORS:
                self._seen[client] = time.monotonic()
            elif client not in self._done:
                self._closed_at = time.monotonic()

    def finish(self, client: str | None) -> None:
        """With no `client`, for everyone."""
        with self._lock:
            self._done.add(client)

    def rejoin(self, client: str) -> None:
        with self._lock:
            self._done.discard(client)

    def start_over(self) -> None:
        with self._lock:
            self._done.clear()

    def has_finished(self, client: str | None) -> bool:
        return client in self._done

    @property
    def busy(self) -> int:
        """How many have the page open and have not pressed Done."""
        with self._lock:
            since = time.monotonic() - PRESENT_SECONDS
            return sum(at > since and who not in self._done for who, at in self._seen.items())

    @property
    def are_done(self) -> bool:
        may_return = time.monotonic() < self._closed_at + RELOAD_SECONDS
        return None in self._done or (bool(self._done) and not self.busy and not may_return)
