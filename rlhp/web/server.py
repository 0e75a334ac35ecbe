"""Listen, and serve the page from background threads for as long as a run lasts."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import secrets
import socket
import threading
import time
from typing import Iterator

import waitress
from waitress import channel, task, wasyncore

from rlhp.config import PageSettings
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically
from rlhp.web import bodies, guard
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


def listen(config: PageSettings) -> socket.socket:
    """Take the port now, so that a clash is found before anything is started or written."""
    problem = None
    for port in (USUAL_PORT, 0) if config.port is None else (config.port,):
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
    address, port = listener.getsockname()[:2]
    token = None if guard.is_loopback(address) else _token(site)
    host = socket.gethostname() if address in ("0.0.0.0", "::") else site.config.host
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}/{f'{token}/' if token else ''}"
    logging.getLogger("waitress").setLevel(logging.ERROR)
    channels: dict[int, wasyncore.dispatcher] = {}
    server = waitress.create_server(
        guard.Guard(make_app(site), site.config.host, token),
        map=channels,
        sockets=[listener],
        threads=8,
        connection_limit=500,
        asyncore_use_poll=True,  # where the system has it
        max_request_body_size=2**26,
    )
    server.channel_class = _Channel
    thread = threading.Thread(target=server.run, name="page", daemon=True)
    thread.start()
    url_file = site.folder / "ui.url"
    try:
        write_atomically(url_file, f"{url}\n".encode(), 0o600)
        site.progress.url = url
        log.info("%s at %s", "Label" if site.config.asks_people else "Watch", url)
        yield url
    finally:
        if time.monotonic() - site.last_visit < 2 * FAREWELL_SECONDS:
            time.sleep(FAREWELL_SECONDS)
        with contextlib.suppress(FileNotFoundError):
            url_file.unlink()
        server.task_dispatcher.shutdown(timeout=2)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join(2)


def _token(site: Site) -> str:
    """Kept in the run's folder, so that open pages reconnect to a restarted run."""
    path = site.folder / "ui.token"
    if not path.is_file() or len(path.read_text().strip()) < 16:
        write_atomically(path, secrets.token_hex(16).encode(), 0o600)
    return path.read_text().strip()
