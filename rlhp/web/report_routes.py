"""The routes of the report. It is served only as it is now, and whoever asks sees it being made."""

from __future__ import annotations

import time
from typing import Any

import flask
from flask import abort, request

from rlhp.core.progress import REPORT_FILE
from rlhp.web.reports import CURRENT, Making, Reports

POLICY = {"Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'"}
_NOTICE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{{ title }}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<body style="max-width: 36em; margin: 20vh auto; padding: 0 16px; font: 16px/1.5 system-ui, sans-serif">
<h1 style="font-size: 22px">{{ title }}</h1>{% for line in lines %}<p>{{ line }}</p>{% endfor %}"""

routes = flask.Blueprint("report", __name__)


def _reports() -> Reports:
    reports = flask.current_app.config["SITE"].reports
    return reports or abort(404, "This run trains on the true reward, so it has none to report on.")


def _notice(title: str, *lines: str) -> str:
    return flask.render_template_string(_NOTICE, title=title, lines=filter(None, lines))


def _cause(making: Making) -> str:
    return making.news.replace("rlhp: error: ", "")


@routes.get(f"/{REPORT_FILE}")
def report() -> Any:
    """While people label, the run may have moved on before any report is done. So whoever has waited
    `for` one gets it once, with a warning if it is already out of date."""
    reports = _reports()
    making = reports.latest
    is_awaited = bool(making and request.args.get("for") == str(making.number))
    if not (making and is_awaited and not making.is_delivered):
        making = reports.want()
    if "text/html" not in request.headers.get("Accept", ""):  # a program follows no `Refresh`
        reports.wait_for(making)
    if not making.is_over.is_set():
        seconds = f"It has taken {time.monotonic() - making.began:.0f} s so far. The run goes on."
        notice = _notice("Making the report…", seconds, making.news)
        return notice, 202, {**POLICY, "Refresh": f"1; url={REPORT_FILE}?for={making.number}"}
    making.is_delivered = True
    if making.digest is None:
        return _notice("There is no report", _cause(making), "Reload to try again."), 503, POLICY
    page = reports.path.read_bytes()
    if reports.is_overtaken(making):
        page = page.replace(b'id="stale" hidden', b'id="stale"', 1)
    return page, POLICY


@routes.get("/api/words")
def words() -> Any:
    """With `?make`, a report is begun if the last is out of date."""
    reports = _reports()
    if "make" in request.args:
        reports.keep_up()
    making, state = reports.latest, reports.state
    digest = making.digest if making and state == CURRENT else None
    about = {"number": making.number, "news": _cause(making)} if making else {"number": 0}
    return {"state": state, **about, **(digest or {})}
