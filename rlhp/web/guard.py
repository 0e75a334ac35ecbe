"""Keep out anyone without the token, and requests that another website makes a browser send."""

from __future__ import annotations

import hmac
import json
import logging
import time
from typing import Any, Callable, Iterable

from werkzeug.wrappers import Response

log = logging.getLogger(__name__)
NO_TOKEN = (
    "The token is missing or wrong. Use the whole address that the run printed, which is also in "
    "the file ui.url in its folder."
)
FOREIGN = (
    "Requests from another website are refused (Origin does not match Host). Behind a proxy, let "
    "the header X-Requested-With through."
)
QUIET_SECONDS = 300  # between two complaints of one kind


class Guard:
    """WSGI middleware. The token is a part of the path, so relative addresses carry it.

    Whatever stands before the token is a proxy's prefix. The `Host` is not checked: proxies change
    it, and a website that rebinds its name to this machine still lacks the token.
    """

    def __init__(self, app: Callable[..., Iterable[bytes]], token: str, url: str) -> None:
        self._app, self._token, self._url = app, token, url
        self._complained: dict[str, float] = {}

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        parts = environ["PATH_INFO"].split("/")
        matches = [hmac.compare_digest(part.encode(), self._token.encode()) for part in parts]
        if not any(matches):
            way = f"Open {self._url} or, behind a proxy, end its address with /{self._token}/"
            app = self._refuse(environ, NO_TOKEN, f"without the token. {way}")
            return app(environ, start_response)
        if _is_foreign(environ):
            app = self._refuse(environ, FOREIGN, f"from {environ['HTTP_ORIGIN']!r}. {FOREIGN}")
            return app(environ, start_response)
        inside = matches.index(True) + 1
        if inside == len(parts):
            # Relative, as only the browser knows the address that it used.
            start_response("302 Found", [("Location", f"{self._token}/"), ("Content-Length", "0")])
            return []
        environ["SCRIPT_NAME"] = "/".join(parts[:inside])
        environ["PATH_INFO"] = "/" + "/".join(parts[inside:])
        return self._app(environ, start_response)

    def _refuse(self, environ: dict[str, Any], problem: str, complaint: str) -> Response:
        """A person who is refused the page, or a change, gets a line on the terminal. The polls of
        a tab that an earlier run left open do not."""
        is_visit = "text/html" in environ.get("HTTP_ACCEPT", "")
        is_due = time.monotonic() > self._complained.get(problem, -float("inf")) + QUIET_SECONDS
        if is_due and (is_visit or problem == FOREIGN):
            self._complained[problem] = time.monotonic()
            log.warning("The page refused a request %s", complaint)
        if is_visit:
            return Response(problem, 403, mimetype="text/plain")
        return Response(json.dumps({"error": problem}), 403, mimetype="application/json")


def _is_foreign(environ: dict[str, Any]) -> bool:
    """Behind a proxy the page's own `Origin` looks foreign too. So the page adds a header that a
    browser lets no other website send without this server's consent."""
    host, origin = environ.get("HTTP_HOST", ""), environ.get("HTTP_ORIGIN")
    is_own = origin in (None, f"http://{host}", f"https://{host}")
    is_marked = "HTTP_X_REQUESTED_WITH" in environ
    return environ["REQUEST_METHOD"] != "GET" and not (is_own or is_marked)
