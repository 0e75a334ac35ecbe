"""The page, end to end, in headless Chromium."""

import pytest

from tests.commands import wait_for
from tests.rlhp.web.browsers import expect, pixel, press, settle, shown
from tests.rlhp.web.conftest import Run


def test_every_key_and_button_gives_its_label(serve, visit):
    run = serve()
    tab = visit(run.page.url, "Lars E.")  # typing a name must not answer
    press(tab, "ArrowLeft", "ArrowRight", "ArrowDown", "ArrowUp", "l", "R", "e", "s")
    for choice in ("left", "right", "equal", "skip"):
        shown(tab)
        tab.click(f"#choices [data-choice={choice}]")
    settle(run, ["left", "right", "equal", "skip"] * 3)
    assert all(label.labeller == "Lars E." and label.seconds >= 0 for label in run.store.history())
    expect(tab.locator("#counts")).to_have_text("9 of 200 labels · 41 due now")


def test_a_held_key_and_a_double_click_give_one_label_each(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    shown(tab)
    for _ in range(8):
        tab.keyboard.down("ArrowLeft")
    tab.keyboard.up("ArrowLeft")
    shown(tab)
    tab.dblclick("#choices [data-choice=right]", delay=40)
    press(tab, "e")
    settle(run, ["left", "right", "equal"])


def test_frames_are_upright_on_their_own_side_and_in_step(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    pair = run.store.pair(shown(tab))
    wait_for(lambda: pixel(tab, "left", 0, 0)[2] > 0, 30)  # it plays by itself
    tab.locator("#transport input").fill("5")
    for key, frame in ((".", 6), (".", 0), (",", 6), (",", 5)):
        tab.keyboard.press(key)
        assert pixel(tab, "left", 0, 0) == [255, pair.left, 10 * frame]
        assert pixel(tab, "right", 4, 4) == [255, pair.right, 10 * frame]
    assert pixel(tab, "left", 0, 20) == pixel(tab, "left", 15, 0) == [0, 0, 0]
    tab.wait_for_timeout(300)
    expect(tab.locator("#transport output")).to_have_text("6 / 7")
    tab.keyboard.press("-")
    expect(tab.locator("#transport select")).to_have_value("0.5")
    left, right = (tab.locator(f"#{side}").bounding_box() for side in ("left", "right"))
    assert left["x"] < right["x"] and left["width"] / left["height"] == pytest.approx(
        16 / 21, abs=0.01
    )


def test_undo_and_reload(serve, visit):
    run = serve()
    tab = visit(run.page.url, "ann")
    press(tab, "l")
    second = shown(tab)
    press(tab, "l")
    third = shown(tab)
    settle(run, ["left", "left"])
    tab.reload()
    assert shown(tab) == third and tab.input_value("#labeller") == "ann"
    press(tab, "z")
    assert shown(tab) == second
    settle(run, ["left"])
    press(tab, "r")
    settle(run, ["left", "right"])
    assert run.store.label(second).choice == "right"


def test_two_labellers_get_different_pairs_and_an_abandoned_one_returns(serve, visit):
    run = serve(n_prefs=6, lease_seconds=3.0)
    ann, bob = visit(run.page.url, "ann"), visit(run.page.url, "bob")
    assert shown(ann) != shown(bob)
    press(bob, "r")
    settle(run, ["right"])
    bob.close()
    press(ann, *"lllll")
    settle(run, ["right"] + ["left"] * 5)
    assert [label.labeller for label in run.store.history()] == ["ann"] * 5 + ["bob"]
    expect(ann.locator("#empty-title")).to_have_text("That was the last label")


def test_answers_given_while_the_server_is_gone_arrive_after_its_restart(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    press(tab, "l")
    settle(run, ["left"])
    tab.wait_for_timeout(1500)  # for the preloading
    run.stop()
    expect(tab.locator("#activity")).to_contain_text("Server gone")
    press(tab, "r", "e")
    expect(tab.locator("#activity")).to_contain_text("2 answers not yet saved")
    press(tab, "l")
    expect(tab.locator("#empty-text")).to_contain_text("3 answers are only in this browser")
    run.start()
    press(tab, "l")
    settle(run, ["left", "right", "equal", "left", "left"])


def test_history_replays_and_changes_a_label_and_text_stays_text(serve, visit):
    run = serve(instructions="<i>Go</i> left\nthen up")
    tab = visit(run.page.url, "<b>x</b>")
    expect(tab.locator("#instructions")).to_have_text("<i>Go</i> left\nthen up")
    first = run.store.pair(shown(tab))
    press(tab, "l", "e")
    tab.click("text=History")
    expect(tab.locator("#entries li")).to_have_count(2)
    tab.click("#entries li:last-child button")
    wait_for(lambda: pixel(tab, "replay-left", 0, 0)[1] == first.left, 30)
    tab.keyboard.press("l")  # the labelling keys do nothing here
    tab.click("#changes [data-choice=right]")
    settle(run, ["right", "equal"])
    expect(tab.locator("#entries li:last-child span")).to_contain_text("<b>x</b>")


@pytest.mark.parametrize("width, height", [(360, 640), (375, 667), (844, 340)])
def test_on_a_phone_everything_fits_and_a_tap_labels(serve, visit, width, height):
    run = serve()
    tab = visit(
        run.page.url, viewport={"width": width, "height": height}, has_touch=True, is_mobile=True
    )
    shown(tab)
    for element in tab.locator("#choices button, #stage canvas, #undo").all():
        box = element.bounding_box()
        assert (
            box["x"] + box["width"] <= width
            and box["y"] + box["height"] <= height
            and box["height"] >= 44
        )
    expect(tab.locator("#choices")).to_contain_text("teaches nothing", use_inner_text=True)
    tab.tap("#choices [data-choice=right]")
    settle(run, ["right"])
    tab.tap("text=History")
    expect(tab.locator("#replay-about")).to_contain_text("Given at")
    text, rows = (tab.locator(name).bounding_box() for name in ("#replay-about", ".list"))
    assert text["y"] + text["height"] <= rows["y"] or text["x"] >= rows["x"] + rows["width"]


def test_no_slip_of_the_hand_gives_or_takes_a_label(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    press(tab, "r", "r")
    shown(tab)
    tab.keyboard.press("l"), tab.wait_for_timeout(200), tab.keyboard.press("l")
    expect(tab.locator("#notice")).to_contain_text("Not counted")
    shown(tab)
    tab.focus("#choices [data-choice=equal]")
    for _ in range(8):
        tab.keyboard.down("Enter"), tab.wait_for_timeout(200)
    tab.keyboard.up("Enter")
    for control in ("#transport input", "#transport select"):
        tab.focus(control)
        for key in ("ArrowRight", "ArrowDown", "ArrowLeft"):
            tab.keyboard.press(key)
    settle(run, ["right", "right", "left", "equal"])
    tab.dblclick("#undo", delay=40)
    press(tab, "s")
    settle(run, ["right", "right", "left", "skip"])


def test_with_a_slow_server_undo_says_what_is_so_and_drops_nothing_in_silence(serve, visit):
    run, held = serve(), []
    tab = visit(run.page.url)
    first = shown(tab)
    press(tab, "l")
    settle(run, ["left"])
    tab.route(f"**/{first}*", lambda route: held.append(route))
    tab.route(f"**/{first}/*", lambda route: held.append(route))
    tab.keyboard.press("z"), tab.wait_for_timeout(700), tab.keyboard.press("r")
    expect(tab.locator("#notice")).to_contain_text("still loading")
    expect(tab.locator("#last")).to_have_text("Undoing…")
    assert len(held) == 3 and run.choices() == ["left"]
    for route in held:
        route.continue_()
    assert shown(tab) == first
    press(tab, "e")
    settle(run, ["equal"])


def test_two_tabs_keep_their_names_and_their_own_answers_and_follow_each_other(serve, visit):
    run = serve()
    ann = visit(run.page.url, "ann")
    bob = visit(run.page.url + "#history", "bob", beside=ann)
    ann.reload()
    press(ann, "l")
    bob.click("#changes [data-choice=right]")
    settle(run, ["left", "right"])
    bob.focus("#entries li:last-child button"), bob.keyboard.press("Enter")
    expect(bob.locator("#replay-about")).to_contain_text("ann answered")
    press(ann, "e")
    expect(bob.locator("#entries li")).to_have_count(3)
    expect(bob.locator("#entries li:last-child button")).to_be_focused()
    press(ann, "z", "z")
    settle(run, ["right"])
    press(ann, "e")
    bob.check("#mine")
    expect(bob.locator("#entries li")).to_have_count(1)
    settle(run, ["right", "equal"])
    assert [label.labeller for label in run.store.history()] == ["ann", "bob"]


def test_a_tab_left_open_keeps_one_runs_answers_apart_from_the_next(serve, visit, tmp_path):
    run = serve()
    tab = visit(run.page.url)
    press(tab, "l")
    settle(run, ["left"])
    run.stop()
    press(tab, "r")
    (tmp_path / "next").mkdir()
    other = Run(tmp_path / "next", port=run.port)
    try:
        expect(tab.locator("#strays")).to_contain_text("1 unsent answer for an earlier run")
        expect(tab.locator("#undo")).to_be_disabled()
        press(tab, "e")
        settle(other, ["equal"])
    finally:
        other.stop()
    run.start()
    settle(run, ["left", "right"])


def test_history_changes_nothing_whose_clips_it_cannot_show(serve, visit):
    run = serve()
    old, new = run.page.pair(), run.page.pair()
    run.page.label(old), run.page.label(new)
    run.progress.phase, run.progress.budget = "browsing", 1
    tab = visit(run.page.url + "#history")
    tab.route(f"**/{old['pair_id']}/*", lambda route: route.abort())
    expect(tab.locator("#replay-left")).to_be_visible()
    tab.click("#entries li:last-child button")
    expect(tab.locator("#replay-empty")).to_contain_text("Cannot load these clips")
    expect(tab.locator("#replay-left")).to_be_hidden()
    expect(tab.locator("#changes [data-choice=right]")).to_be_disabled()
    expect(tab.locator("#replay-about")).to_contain_text("No training is going on")
    expect(tab.locator("#counts")).to_contain_text("2 labels")
