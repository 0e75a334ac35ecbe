"""The files in a run's folder that say where its page is. They outlast the run, so that a tab that
was left open finds it again when it is resumed."""

from __future__ import annotations

import contextlib
import html
import json
import secrets
from pathlib import Path
from typing import Iterator

from rlhp.system.commands import command
from rlhp.system.files import OWNER_ONLY, remove, write_atomically

URL_FILE, TOKEN_FILE, PORT_FILE, SIGNPOST = "ui.url", "ui.token", "ui.port", "ui.html"
SHORTEST_TOKEN = 16
_HEAD = '<!doctype html><meta charset="utf-8"><title>rlhp</title>'


def token(folder: Path) -> str:
    path = folder / TOKEN_FILE
    kept = path.read_text("utf-8-sig", "replace").strip() if path.is_file() else ""
    if len(kept) < SHORTEST_TOKEN or not (kept.isascii() and kept.isalnum()):
        kept = secrets.token_hex(16)
    write_atomically(path, kept.encode(), OWNER_ONLY)  # a copy of the folder may have lost the mode
    return kept


def last_port(folder: Path) -> int | None:
    try:
        port = int((folder / PORT_FILE).read_text())
    except (OSError, ValueError):
        return None
    return port if 0 < port < 2**16 else None


@contextlib.contextmanager
def published(folder: Path, url: str, port: int) -> Iterator[None]:
    """The signpost sends a browser on to the page, so a report can link there and hold no token."""
    onward = json.dumps(url).replace("<", r"\u003c")
    try:
        write_atomically(folder / PORT_FILE, f"{port}\n".encode())
        script = f"<script>location.replace({onward} + location.hash)</script>"
        write_atomically(folder / SIGNPOST, (_HEAD + script).encode(), OWNER_ONLY)
        write_atomically(folder / URL_FILE, f"{url}\n".encode(), OWNER_ONLY)
        yield
    finally:
        remove(folder / URL_FILE)
        remove(folder / SIGNPOST)
        with contextlib.suppress(OSError):  # on a full disk, the run's own failure is told
            leave_signpost(folder)


def leave_signpost(folder: Path) -> None:
    """Unless there is one: say how to start the page."""
    if not (folder / SIGNPOST).exists():
        line = html.escape(command("label", folder.resolve()))
        text = (
            f"<p>The labelling page is not running. Start it with <code>{line}</code>, then reload."
        )
        write_atomically(folder / SIGNPOST, (_HEAD + text).encode("utf-8", "replace"))
