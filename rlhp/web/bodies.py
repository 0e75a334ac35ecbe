"""Read and check the JSON bodies of requests."""

from __future__ import annotations

import json
from typing import Any

from flask import abort, request

from rlhp.feedback.labels import ANONYMOUS, CHOICES

MAX_BODY, MAX_NAME, MAX_SECONDS = 16 * 1024, 100, 10**7
TOO_LONG = f"A request's body may have at most {MAX_BODY} bytes."


def read() -> dict[str, Any]:
    if not request.is_json:
        abort(415, "Send JSON, with the header Content-Type: application/json.")
    if (request.content_length or 0) > MAX_BODY:
        abort(413)  # Flask 2.2 enforces its own limit on forms only
    try:
        body = json.loads(request.get_data())
    except (ValueError, RecursionError) as error:
        abort(400, f"The body is not JSON: {error}")
    return body if isinstance(body, dict) else abort(400, "The body must be a JSON object.")


def text(body: dict[str, Any], key: str, default: str | None = None) -> str:
    value = body.get(key, default)
    if not isinstance(value, str) or len(value) > MAX_NAME:
        abort(400, f"{key} must be text of at most {MAX_NAME} characters.")
    if any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in value):
        abort(400, f"{key} must not hold control characters or broken Unicode.")
    return value


def answer(body: dict[str, Any]) -> tuple[str, str, float | None]:
    """The choice, the labeller and the seconds."""
    choice, seconds = body.get("choice"), body.get("seconds")
    if choice not in CHOICES:
        abort(400, f"choice must be one of {', '.join(CHOICES)}.")
    if seconds is not None and not (type(seconds) in (int, float) and 0 <= seconds <= MAX_SECONDS):
        abort(400, f"seconds must be a number from 0 to {MAX_SECONDS}.")
    return choice, text(body, "labeller", "") or ANONYMOUS, seconds


def claim(body: dict[str, Any]) -> tuple[str, list[str] | None]:
    """The labeller, and the ids of the pairs, if it names any."""
    labeller, pairs = text(body, "labeller"), body.get("pairs")
    if labeller in ("", ANONYMOUS):
        abort(400, "labeller must be the name to put the answers under.")
    is_ids = isinstance(pairs, list) and all(isinstance(pair_id, str) for pair_id in pairs)
    if pairs is not None and not is_ids:
        abort(400, "pairs must be a list of the pairs' ids.")
    return labeller, pairs
