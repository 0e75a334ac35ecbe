import io
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import sheets
from tests.rlhp.web.conftest import FRAMES, picture


def test_label_repeat_change_and_undo(serve):
    run = serve()
    page, pair = run.page, run.page.pair()
    run.collector.allow(200, step=40)
    assert page.label(pair, "left", "ann", seconds=2.5) == 201
    (first,) = LabelStore(run.folder, read_only=True).history()
    assert (first.choice, first.labeller, first.seconds, first.step) == ("left", "ann", 2.5, 40)
    assert [page.label(pair, "left", "ann"), page.label(pair, "right", "ann")] == [200, 409]
    assert run.store.history() == [first] and page.get("api/status")["labels"] == 1

    address = f"api/labels/{pair['pair_id']}"
    run.collector.allow(200, step=90)
    assert page.request("PUT", address, {"choice": "skip"}) == (200, {"labels": 0})
    (changed,) = run.store.history()
    assert (
        changed == first._replace(choice="skip", changed=changed.changed)
        and changed.changed > first.time
    )
    assert page.request("DELETE", address)[0] == page.request("DELETE", address)[0] == 200
    assert run.choices() == [] and page.pair() == pair


def test_an_answer_belongs_to_the_person_who_gave_it(serve):
    run = serve()
    page, pair = run.page, run.page.pair()
    address = f"api/labels/{pair['pair_id']}"
    assert [page.label(pair, "left", "ann"), page.label(pair, "left", "cy")] == [201, 409]
    assert page.request("PUT", address, {"choice": "right", "labeller": "bob"}) == (
        200,
        {"labels": 1},
    )
    assert run.choices() == ["left", "right"] and page.request("DELETE", address)[0] == 409
    assert [entry["choice"] for entry in page.get("api/labels?labeller=bob")["labels"]] == ["right"]
    assert page.request("DELETE", f"{address}?labeller=ann")[0] == 200
    assert [(x.labeller, x.choice) for x in run.store.history()] == [("bob", "right")]


def test_repeats_go_to_someone_else_and_agreement_is_told_for_each_person(serve):
    """Ann and Bob always prefer the older clip, and Cy the newer."""
    run = serve(repeat_share=0.5)
    for name in ("ann", "bob", "cy") * 20:
        pair = run.page.get(f"api/pair?labeller={name}")
        stored = run.store.pair(pair["pair_id"])
        run.page.label(
            pair,
            "left" if (stored.left < stored.right) != (name == "cy") else "right",
            name,
            seconds=len(name),
        )
    repeats = [
        (x.labeller, run.store.label(x.repeat_of).labeller)
        for x in run.store.history()
        if x.repeat_of
    ]
    assert len(repeats) > 15 and all(again != first for again, first in repeats)
    ann, _, cy = run.page.get("api/people")["people"]
    assert (ann["labels"], ann["seconds"], cy["seconds"]) == (20, 3, 2)
    assert cy["others"][0] == 0 < cy["others"][1] and 0 < ann["others"][0] < ann["others"][1]


def test_clips_are_served_as_animations_and_sheets_and_nothing_else_is_told(serve):
    run = serve()
    pair = run.page.pair()
    assert set(pair) == {
        "pair_id",
        "left",
        "right",
        "sheets",
        "frames",
        "side_frames",
        "columns",
        "fps",
        *("side_fps", "side_seconds", "endings", "cameras", "tasks", "traces", "is_filmed"),
    }
    expected = [picture(run.store.pair(pair["pair_id"]).right, frame) for frame in range(FRAMES)]
    animation = Image.open(io.BytesIO(run.page.get(pair["right"])))
    np.testing.assert_equal(
        [np.array(f.convert("RGB")) for f in ImageSequence.Iterator(animation)], expected
    )
    np.testing.assert_equal(list(sheets.decode(run.page.get(pair["sheets"][1]), FRAMES)), expected)


def test_many_labellers_fill_the_budget_exactly(serve):
    run = serve(n_prefs=120)

    def work(name):
        pairs = iter(lambda: run.page.get("api/pair"), b"")
        return [run.page.label(pair, labeller=name) for pair in pairs]

    with ThreadPoolExecutor(12) as pool:
        statuses = [status for some in pool.map(work, "abcdefghijkl") for status in some]
    assert statuses == [201] * 120 == [201] * len(run.choices())
    newest = run.page.get("api/labels")
    older = run.page.get(f"api/labels?before={newest['labels'][-1]['position']}")
    assert [entry["position"] for entry in newest["labels"] + older["labels"]] == list(
        range(120, 20, -1)
    )


@pytest.mark.parametrize("consistent", [True, False])
def test_repeats_show_agreement(serve, consistent):
    run = serve(repeat_share=0.5)
    for _ in range(60):
        pair = run.page.pair()
        stored = run.store.pair(pair["pair_id"])
        contrary = bool(stored.repeat_of) and not consistent
        run.page.label(pair, "left" if (stored.left < stored.right) != contrary else "right")
    status = run.page.get("api/status")
    assert 12 < status["repeats"] < 38 and status["agreed"] == status["repeats"] * consistent


@pytest.mark.parametrize(
    "body, headers, status, cause",
    [
        (b"{", {}, 400, "not JSON"),
        (b"\xff\xfe\xfd", {}, 400, "not JSON"),
        (b"[" * 16_000, {}, 400, "not JSON"),
        (b"[]", {}, 400, "JSON object"),
        (b" " * 100_000, {}, 413, "at most"),
        (b" " * 3 * 2**20, {}, 413, "at most"),
        (b"", {"Content_Length": str(2**40)}, 413, "at most"),
        ({"choice": "best"}, {}, 400, "choice must be one of"),
        ({"pair_id": "nope"}, {}, 404, "no pair"),
        ({"labeller": "x" * 101}, {}, 400, "at most 100"),
        ({"labeller": "\ud800"}, {}, 400, "Unicode"),
        ({"seconds": float("nan")}, {}, 400, "seconds"),
        ({}, {"Content_Type": "text/plain"}, 415, "application/json"),
        ({}, {"Origin": "http://example.test"}, 403, "another website"),
        ({}, {"Origin": "null"}, 403, "another website"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_get_the_cause_and_change_nothing(serve, body, headers, status, cause):
    run = serve()
    if isinstance(body, dict):
        body = {"pair_id": run.page.pair()["pair_id"], "choice": "left", **body}
    got, reply = run.page.request("POST", "api/labels", body, **headers)
    assert got == status and cause in reply["error"] and run.choices() == []


def test_no_request_disturbs_the_run(serve):
    run = serve()
    pair_id = run.page.pair()["pair_id"]
    anything = st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
        max_leaves=3,
    )

    @given(
        st.sampled_from(["pair_id", "choice", "labeller", "seconds"]),
        anything,
        st.binary(max_size=8),
    )
    def check(key, value, junk):
        body = json.dumps({"pair_id": pair_id, "choice": "left", key: value}).encode()
        assert run.page.request("POST", "api/labels", body)[0] < 500
        quoted = "".join(f"%{byte:02x}" for byte in junk)
        for path in (
            "api/labels?before={}",
            "api/status?client={0}&held={0}",
            "api/pairs/{}/left.png",
            "static/{}",
        ):
            assert run.page.request("GET", path.format(quoted))[0] < 500
        assert run.page.request("DELETE", f"api/labels/{quoted}")[0] < 500

    check()


def test_a_label_that_cannot_be_stored_is_not_acknowledged(serve):
    run = serve()
    pair = run.page.pair()
    run.store._db.execute("PRAGMA query_only = ON")
    assert run.page.label(pair) == 500 and run.store.n_labels == 0
    assert isinstance(run.failures.pop(), sqlite3.OperationalError)
