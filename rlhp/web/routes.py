"""The HTTP interface. docs/labelling.md describes each route."""

from __future__ import annotations

import io
import re
from pathlib import PurePath
from typing import Any, Callable

import flask
from flask import abort, request
from werkzeug.exceptions import HTTPException

from rlhp.core.progress import EPISODE_FILE, FIRST_EPISODE_FILE, PHASES
from rlhp.envs import RECORDED
from rlhp.feedback import label_export, labels
from rlhp.feedback.collector import AlreadyLabelled, Collector, UnknownPair
from rlhp.feedback.labels import ANONYMOUS, Label, Pair
from rlhp.feedback.showing import playback
from rlhp.media import video_out
from rlhp.media.films import Film
from rlhp.system.errors import RunError
from rlhp.web import address, bodies, cards, pairs, report_routes
from rlhp.web.bodies import MAX_BODY, TOO_LONG
from rlhp.web.site import Site

HISTORY_PAGE, MAX_HISTORY = 50, 10**5
MAX_LESSON = 10**5
# Windows takes these from its registry, where other programs may have changed them.
MIME_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
# Framing is allowed, for notebooks: a website that lacks the token has nothing to frame.
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


routes = flask.Blueprint("rlhp", __name__)


def make_app(site: Site) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(SITE=site, MAX_CONTENT_LENGTH=MAX_BODY)
    app.register_blueprint(routes)
    app.register_blueprint(report_routes.routes)
    return app


def _site() -> Site:
    return flask.current_app.config["SITE"]


def _collector() -> Collector:
    return _site().collector or abort(404, "This run trains on the true reward and has no labels.")


@routes.app_errorhandler(Exception)
def _explain(error: Exception) -> Any:
    if isinstance(error, HTTPException):
        return {"error": TOO_LONG if error.code == 413 else error.description}, error.code
    if isinstance(error, (UnknownPair, AlreadyLabelled)):
        return {"error": str(error)}, 404 if isinstance(error, UnknownPair) else 409
    _site().fail(error)
    return {"error": f"The run failed: {error}"}, 500


@routes.after_app_request
def _add_headers(response: flask.Response) -> flask.Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    # The page lets go of an answer only when its own run has replied.
    response.headers["Rlhp-Run"] = _site().identity
    return response


@routes.get("/")
@routes.get(f"/{address.SIGNPOST}")
@routes.get("/static/<name>")
def page(name: str = "index.html") -> Any:
    kind = MIME_TYPES.get(PurePath(name).suffix) or abort(404, f"The page has no file {name!r}.")
    return flask.send_from_directory("static", name, mimetype=kind)


@routes.before_app_request
def _refuse_another_runs() -> None:
    """A page that was left open may still hold answers for the run that had this address before."""
    if request.args.get("run", _site().identity) != _site().identity:
        abort(flask.make_response({"error": "This request is meant for another run."}, 421))


@routes.get("/api/status")
def status() -> Any:
    site, client = _site(), request.args.get("client")
    config, collector = site.config, site.collector
    site.note_visit()
    answer = {k: v for k, v in vars(site.progress).items() if k not in ("url", "curves")}
    for key, name in (("episode", EPISODE_FILE), ("first_episode", FIRST_EPISODE_FILE)):
        path = site.folder / name
        answer[key] = path.stat().st_mtime if path.exists() else None
    answer.update(
        run=site.identity,
        env=site.spec.name,
        activity=PHASES[answer["phase"]],
        instructions=config.instructions,
        asks=config.asks_people,
        has_labels=collector is not None,
        learns_reward=config.learns_reward,
        films=(config.is_filmed and site.spec.kind != RECORDED) or bool(answer["episode"]),
        lingers=site.lingers,
        teaches_more=site.teaches_more,
        is_done=bool(client) and site.lingers and site.visitors.has_finished(client),
        busy_visitors=site.visitors.busy,
        suggested_labels=site.suggested_labels,
        report=site.reports and site.reports.state,
        report_number=site.reports and site.reports.number,
        sees_images=bool(site.spec.image_shape),
        folder=str(site.folder.resolve()),
        commands=list(site.commands().items()),
    )
    if collector:
        if client is not None:
            answer["lost"] = collector.renew(client, _held(), request.args.get("labeller"))
        agreed, repeats = collector.store.agreement()
        answer.update(_counts(), agreed=agreed, repeats=repeats, revision=collector.store.revision)
        answer.update(
            held_by_others=collector.held_by_others(client), out_of_clips=collector.out_of_clips
        )
    return answer


def _counts() -> dict[str, int]:
    return {"labels": _collector().store.n_labels}


@routes.get("/api/curves")
def curves() -> Any:
    site = _site()
    points = known = site.progress.curves
    if points and site.collector:  # the last labels come after the last step
        known = [*points, {"step": points[-1]["step"], "labels/count": _counts()["labels"]}]
    drawn = cards.of_agent(points, site.config) + cards.of_labels(known)
    return {"points": points, "cards": drawn, "sittings": cards.sittings(points)}


@routes.get("/api/episode", defaults={"name": EPISODE_FILE})
@routes.get("/api/first_episode", defaults={"name": FIRST_EPISODE_FILE}, endpoint="first_episode")
def latest_episode(name: str) -> Any:
    path = _site().folder / name
    return (path.read_bytes(), {"Content-Type": "application/json"}) if path.exists() else ("", 204)


@routes.get("/api/film.<any(mp4, gif):ending>")
def film(ending: str) -> Any:
    site = _site()
    if not (site.folder / EPISODE_FILE).exists():
        abort(404, "The agent has not been filmed yet.")
    try:
        video = video_out.of_film(Film.read(site.folder / EPISODE_FILE), f".{ending}")
        return _download(video, f"agent.{ending}")
    except RunError as error:  # which is no reason to end the run
        abort(503, str(error))


@routes.get("/api/labels.csv")
def table() -> Any:
    return _download(label_export.as_csv(_collector().store), "labels.csv")


def _download(content: bytes, name: str) -> Any:
    return flask.send_file(io.BytesIO(content), as_attachment=True, download_name=name)


@routes.get("/api/people")
def people() -> Any:
    store = _collector().store
    return {"people": labels.people(store.labellers(), store.history(given_only=True))}


@routes.post("/api/presence")
def presence() -> Any:
    body, site = bodies.read(), _site()
    client = bodies.text(body, "client")
    site.visitors.see(client, bool(body.get("open")))
    if site.collector and not body.get("open"):
        site.collector.release(client)
    return {}


@routes.post("/api/more")
def teach_more() -> Any:
    site, body = _site(), bodies.read()
    count, instructions = body.get("labels"), body.get("new_goal")
    if instructions is not None and not (isinstance(instructions, str) and count):
        abort(400, "new_goal must be the new instructions, as text, and needs some labels.")
    if type(count) is not int or not 0 <= count <= MAX_LESSON:
        abort(400, f"labels must be a whole number from 0 to {MAX_LESSON}.")
    if not site.teaches_more or not (site.lingers or (site.progress.phase == "training" and count)):
        abort(
            409,
            "A lesson can begin only while the policy trains from people's labels, or after that.",
        )
    site.ask_for_lesson(count, instructions)
    return {}, 202


@routes.post("/api/done")
def done() -> Any:
    body, site = bodies.read(), _site()
    client = bodies.text(body, "client") if "client" in body else None
    if not site.lingers:
        abort(409, "The run has not finished. Ctrl-C in its terminal stops it.")
    if client and body.get("done") is False:
        site.visitors.rejoin(client)
        return {}
    site.visitors.finish(client)
    if client and site.collector:
        site.collector.release(client)
    return {}


@routes.get("/api/pair")
def next_pair() -> Any:
    site, pair = _site(), None
    if site.collector and site.config.asks_people:
        pair = site.collector.next_pair(
            request.args.get("client"), _held(), request.args.get("labeller")
        )
    return pairs.describe(_collector().store, pair) if pair else ("", 204)


def _held() -> list[str]:
    return [pair_id for pair_id in request.args.get("held", "").split(",") if pair_id]


def _stored_pair(pair_id: str) -> Pair:
    return _collector().store.pair(pair_id) or abort(404, f"This run has no pair {pair_id!r}.")


@routes.get("/api/pairs/<pair_id>/<any(left, right):side>.<any('png', 'sheet.png'):form>")
def clip(pair_id: str, side: str, form: str) -> Any:
    store, clip_id = _collector().store, getattr(_stored_pair(pair_id), side)
    picture = playback.sheet_of(store, clip_id)
    if form == "png":
        picture = playback.animation(store, store.undecoded(clip_id), picture)
    return picture, {"Content-Type": "image/png", "Cache-Control": "private, max-age=3600"}


@routes.get("/api/pairs/<pair_id>/traces.json")
def traces(pair_id: str) -> Any:
    return pairs.traces(_collector().store, _stored_pair(pair_id))


def _once(change: Callable[[], bool | None]) -> bool | None:
    return _site().once(request.args.get("once", "")[: bodies.MAX_NAME], change)


@routes.post("/api/labels")
def add_label() -> Any:
    body = bodies.read()
    pair_id, answer = bodies.text(body, "pair_id"), bodies.answer(body)
    beside_others = body.get("beside_others") is True
    is_new = _once(lambda: _collector().answer(pair_id, *answer, beside_others=beside_others))
    return _counts(), 201 if is_new else 200


@routes.get("/api/labels")
def history() -> Any:
    store, before = _collector().store, _whole_number("before", 2**62, 2**62)
    limit = _whole_number("limit", HISTORY_PAGE, MAX_HISTORY)
    if "pair" in request.args:
        found = store.answers(request.args["pair"])[::-1]
    else:
        found = store.history(limit + 1, before, request.args.get("labeller"), given_only=True)

    def entry(label: Label) -> dict[str, Any]:
        answers = [(other.labeller, other.choice) for other in store.answers(label.pair_id)]
        return {**label._asdict(), **pairs.describe(store, label), "answers": answers}

    return {
        "labels": [entry(label) for label in found[:limit]],
        "more": len(found) > limit,
        "unnamed": store.labellers().get(ANONYMOUS, 0),
    }


def _whole_number(name: str, default: int, most: int) -> int:
    text = request.args.get(name, str(default))
    if not re.fullmatch(r"[0-9]{1,19}", text) or int(text) > most:
        abort(400, f"{name} must be a whole number, of at most {most}.")
    return int(text)


@routes.put("/api/labels/<pair_id>")
def change_label(pair_id: str) -> Any:
    body, answers = bodies.read(), _collector().store.answers(pair_id)
    if "labeller" not in body and len(answers) == 1:
        body["labeller"] = answers[0].labeller
    _once(lambda: _collector().answer(pair_id, *bodies.answer(body), change=True))
    return _counts()


@routes.delete("/api/labels/<pair_id>")
def undo_label(pair_id: str) -> Any:
    client, labeller = request.args.get("client"), request.args.get("labeller")
    _once(lambda: _collector().undo(pair_id, client, labeller))
    return _counts()


@routes.post("/api/claims")
def claim_labels() -> Any:
    labeller, pair_ids = bodies.claim(bodies.read())
    _once(lambda: _collector().store.claim(labeller, pair_ids))
    return _counts()
