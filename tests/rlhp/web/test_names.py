"""The right label under the right name, whatever happens to the tab or to the port."""

import http.server
import threading

import pytest

from rlhp.feedback import label_export
from rlhp.importers.label_import import import_labels
from tests.commands import wait_for
from tests.rlhp.web.browsers import expect, poll, press, settle, shown, stopped_after_one_label
from tests.rlhp.web.reporting import report_that_says

PHONE = {"viewport": {"width": 375, "height": 553}, "has_touch": True, "is_mobile": True}


def stored(run, answers):
    wait_for(lambda: [(x.labeller, x.choice) for x in run.store.history()][::-1] == answers, 30)


def test_a_double_tap_undoes_one_label_and_the_button_stays_put(serve, visit):
    run = serve()
    tab = visit(run.page.url, **PHONE)
    shown(tab)
    place = tab.locator("#undo").bounding_box()
    press(tab, "l", "r", "e")
    settle(run, ["left", "right", "equal"])
    tab.clock.pause_at(tab.evaluate("Date.now()") / 1000 + 5)
    for pause, left in ((0, 2), (300, 2), (600, 1)):
        tab.clock.run_for(pause)
        tab.touchscreen.tap(place["x"] + 3, place["y"] + 20)
        expect(tab.locator("#counts")).to_contain_text(f"{left} of 200")
        assert tab.locator("#undo").bounding_box() == place
    settle(run, ["left"])


def test_a_link_to_a_label_takes_no_other_tabs_name_and_an_answer_can_be_removed(
    serve, visit, monkeypatch
):
    run = serve()
    ann = visit(run.page.url, "ann")
    link = f"ui.html#history/{shown(ann)}"
    report_that_says(monkeypatch, f'<a href="{link}">Open it in History</a>')
    press(ann, "l")
    stored(run, [("ann", "left")])
    bob = visit(run.page.url + "#progress", "bob", beside=ann)

    unknown = visit(run.page.url + link, beside=ann)
    expect(unknown.locator("#replay-about")).to_contain_text("Say who you are")
    expect(unknown.locator("#changes [data-choice=right]")).to_be_disabled()
    unknown.click("text=I am ann"), unknown.click("#changes [data-choice=right]")
    stored(run, [("ann", "right")])

    with bob.expect_popup() as report:
        bob.click("#get-report")
    (
        report.value.click("text=Open it in History"),
        report.value.click("#changes [data-choice=equal]"),
    )
    stored(run, [("ann", "right"), ("bob", "equal")])
    report.value.click("#remove")
    stored(run, [("ann", "right")])


def test_whoever_types_a_name_late_claims_their_answers_and_doubles_none(serve, visit, tmp_path):
    run = serve()
    run.page.label(run.page.pair(), "equal", "")
    tab = visit(run.page.url)
    press(tab, "l", "l", "l")
    settle(run, ["equal", "left", "left", "left"])
    label_export.export(run.store, tmp_path / "before.csv")
    tab.reload(), tab.fill("#labeller", "ann"), tab.click("text=History")
    tab.click("#changes [data-choice=right]")
    unnamed = [("anonymous", "equal"), ("anonymous", "left"), ("anonymous", "left")]
    stored(run, [*unnamed, ("ann", "right")])
    tab.click("#claim-yes")
    mine = [("ann", "left"), ("ann", "left"), ("ann", "right")]
    stored(run, [unnamed[0], *mine])

    tab.click("#entries li:last-child button")  # another tab gave this one
    expect(tab.locator("#replay-about")).to_contain_text("Was that you?")
    expect(tab.locator("#changes [data-choice=left]")).to_be_disabled()
    tab.click("#one-mine")
    stored(run, [("ann", "equal"), *mine])
    assert import_labels(run.store, tmp_path / "before.csv")["known"] == 4
    tab.click("nav >> text=Label"), press(tab, "z")
    stored(run, [("ann", "equal"), *mine[:2]])


def test_what_a_crashed_tab_had_not_sent_is_sent_at_once_and_counted_rightly(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    stopped_after_one_label(run, tab)
    expect(tab.locator("#activity")).to_contain_text("Server gone")
    unsent = shown(tab)
    press(tab, "r", "e", "z")
    expect(tab.locator("#activity")).to_contain_text("· 1 answer not yet saved")
    with tab.expect_event("crash"), pytest.raises(Exception, match=r"ERR_ABORTED|crash"):
        tab.goto("chrome://crash")
    run.start()
    stage = visit(run.page.url, beside=tab).wait_for_selector("#stage[data-pair]")
    assert stage.get_attribute("data-pair") != unsent
    wait_for(lambda: run.store.revision == 4, 30)
    assert run.choices() == ["left", "right"]


def test_the_late_copy_of_an_answer_does_not_outlive_its_undo(serve):
    run = serve()
    pair_id = run.page.pair()["pair_id"]
    answer = "POST", "api/labels?once=a", {"pair_id": pair_id, "choice": "left"}
    requests = answer, ("DELETE", f"api/labels/{pair_id}?once=b"), answer
    assert [run.page.request(*request)[0] for request in requests] == [201, 200, 200]
    assert run.choices() == []


class NotFound(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404), self.end_headers(), self.wfile.write(b'{"error": "what?"}')

    do_POST = do_DELETE = do_GET


def test_a_page_whose_port_was_taken_takes_no_answers_and_loses_none(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    stopped_after_one_label(run, tab, "interrupted")
    press(tab, "z")
    expect(tab.locator("#activity")).to_contain_text("· 1 undo not yet saved")
    with http.server.ThreadingHTTPServer(("127.0.0.1", run.port), NotFound) as other:
        threading.Thread(target=other.serve_forever, args=[0.05], daemon=True).start()
        expect(tab.locator("#empty-title")).to_contain_text("no longer leads to your run")
        poll(tab), tab.keyboard.press("r")
        expect(tab.locator("#notice")).to_contain_text("Not counted")
        other.shutdown()
    run.start()
    settle(run, [])
