"""Show the page, and a bar that follows the work, in a notebook's cell."""

from __future__ import annotations

import html
import importlib
import time
from typing import Callable, NamedTuple

from rlhp.system import threads

REFRESH_SECONDS = 1.0


class Bar(NamedTuple):
    text: str
    done: int
    total: int
    is_over: bool

    @property
    def as_html(self) -> str:
        bar = f'<progress value="{self.done}" max="{self.total}"></progress> ' * bool(self.total)
        return bar + html.escape(self.text).replace("\n", "<br>")


def show(url: str | None, read: Callable[[], Bar]) -> None:
    """Only IPython calls this, so it is there."""
    ipython = importlib.import_module("IPython.display")
    handle = ipython.display({"text/html": read().as_html}, raw=True, display_id=True)
    if url:
        ipython.display(ipython.IFrame(url, "100%", 680))

    def follow() -> None:
        shown = None
        while not (shown and shown.is_over):
            time.sleep(REFRESH_SECONDS)
            before, shown = shown, read()
            if shown != before:
                handle.update({"text/html": shown.as_html}, raw=True)

    threads.started("notebook", follow)
