"""Listen, and serve the page from background threads for as long as a run lasts."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import socket
import time
from pathlib import Path
from typing import Iterator

import waitress
from waitress import channel, task, wasyncore

from rlhp.config import PageSettings
from rlhp.system import threads
from rlhp.system.errors import UsageError
from rlhp.web import address, bodies, guard
from rlhp.web.routes import make_app
from rlhp.web.site import Site

log = logging.getLogger(__name__)
USUAL_PORT = 8421
FAREWELL_SECONDS = 1.5  # an open page asks for the status once a second


class _JsonRefusal(task.ErrorTask):
    """For what the server refuses before the routes see it."""

    def execute(self) -> None:
        error = self.request.error
        cause = bodies.TOO_LONG if error.code == 413 else f"{error.reason}: {error.body}"
        body = json.dumps({"error": cause}).encode()
        self.status = f"{error.code} {error.reason}"
        self.response_headers += [("Content-Type", "application/json"), ("Connection", "close")]
        self.close_on_finish, self.content_length = True, len(body)
        self.write(body)


class _Channel(channel.HTTPChannel):
    error_task_class = _JsonRefusal


def listen(config: PageSettings, folder: Path) -> socket.socket:
    """Take the port now, so that a clash is found before anything is started or written.

    Unless one is named, it is the run's last: a browser keeps unsent answers by port.
    """
    problem, last = None, address.last_port(folder)
    ports = [config.port] if config.port else [last, USUAL_PORT if config.port is None else None, 0]
    for port in (port for port in ports if port is not None):
        listener = socket.socket(socket.AF_INET6 if ":" in config.host else socket.AF_INET)
        try:
            # On Windows this option would let two runs share a port, and a restart needs none.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
            listener.bind((config.host, port))
            listener.listen(128)
            return listener
        except (OSError, TypeError) as error:
            listener.close()
            problem = getattr(error, "strerror", None) or error
    raise UsageError(
        f"Cannot serve the page on {config.host}, port {config.port or 'any'}: {problem}. "
        "Choose another --port (0 takes any free one) or --host."
    )


@contextlib.contextmanager
def serving(site: Site, listener: socket.socket) -> Iterator[str]:
    """Serve the site and yield its address, which `ui.url` holds meanwhile."""
    interface, port = listener.getsockname()[:2]
    token, last = address.token(site.folder), address.last_port(site.folder)
    host = socket.gethostname() if interface in ("0.0.0.0", "::") else site.config.host
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/{token}/"
    if last not in (None, port):
        log.warning(
            "The page was on port %d before. A tab that is still open there keeps its unsent "
            "answers until the run is served with --port %d again.",
            last,
            last,
        )
    logging.getLogger("waitress").setLevel(logging.ERROR)
    channels: dict[int, wasyncore.dispatcher] = {}
    server = waitress.create_server(
        guard.Guard(make_app(site), token, url),
        map=channels,
        sockets=[listener],
        threads=8,
        connection_limit=500,
        asyncore_use_poll=True,  # where the system has it
        max_request_body_size=2**26,
    )
    server.channel_class = _Channel
    thread = threads.started("page", server.run)
    try:
        with address.published(site.folder, url, port):
            log.info("%s at %s", "Label" if site.config.asks_people else "Watch", url)
            yield url
    finally:
        if site.seconds_since_visit < 2 * FAREWELL_SECONDS:
            time.sleep(FAREWELL_SECONDS)
        if site.reports:
            site.reports.close()
        server.task_dispatcher.shutdown(timeout=2)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join(2)
