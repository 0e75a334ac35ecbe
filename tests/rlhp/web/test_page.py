"""The page, end to end, in headless Chromium."""

import pytest

from tests.commands import wait_for
from tests.rlhp.web.browsers import (
    expect,
    pixel,
    poll,
    press,
    settle,
    shown,
    stopped_after_one_label,
)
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
    tab.clock.run_for(300)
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
    run = serve(n_prefs=6)
    ann, bob = visit(run.page.url, "ann"), visit(run.page.url, "bob")
    assert shown(ann) != shown(bob)
    press(bob, "r")
    settle(run, ["right"])
    bob.goto("about:blank")
    press(ann, *"lllll")
    settle(run, ["right"] + ["left"] * 5)
    assert [label.labeller for label in run.store.history()] == ["ann"] * 5 + ["bob"]
    expect(ann.locator("#empty-title")).to_have_text("That was the last label")


def test_answers_given_while_the_server_is_gone_arrive_after_its_restart(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    stopped_after_one_label(run, tab)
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


@pytest.mark.parametrize("width, height", [(375, 553), (844, 340)])
def test_on_a_phone_everything_fits_and_a_tap_labels(serve, visit, width, height):
    run = serve(instructions="Prefer the dot that is nearer to the centre, or heading there. " * 2)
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
    assert tab.locator("#left").bounding_box()["width"] > (170 if height > width else 100)
    overflowing = "all => all.filter(x => x.scrollWidth > x.clientWidth || x.scrollHeight > x.clientHeight).length"
    assert not tab.locator("#choices button, #undo, nav, header, main").evaluate_all(overflowing)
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
    tab.keyboard.type("ll")
    expect(tab.locator("#notice")).to_contain_text("counts once")
    shown(tab)
    tab.focus("#choices [data-choice=equal]")
    for _ in range(8):
        tab.keyboard.down("Enter"), tab.clock.fast_forward(200)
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
    tab = visit(run.page.url, is_routed=True)
    first = shown(tab)
    press(tab, "l")
    settle(run, ["left"])
    tab.route(f"**/{first}*", lambda route: held.append(route))
    tab.route(f"**/{first}/*", lambda route: held.append(route))
    tab.keyboard.press("z")
    wait_for(lambda: tab.title() and len(held) >= 3, 30)
    tab.keyboard.press("r")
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
    stopped_after_one_label(run, tab)
    press(tab, "r")
    (tmp_path / "next").mkdir()
    other = Run(tmp_path / "next", port=run.port)
    try:
        expect(tab.locator("#activity")).to_contain_text("out of date · 1 answer not yet saved")
        tab.goto(other.page.url)
        expect(tab.locator("#strays")).to_contain_text("1 unsent answer for an earlier run")
        expect(tab.locator("#undo")).to_be_disabled()
        press(tab, "e")
        settle(other, ["equal"])
    finally:
        other.stop()
    run.start()
    tab.goto(run.page.url)
    settle(run, ["left", "right"])


def test_history_changes_nothing_whose_clips_it_cannot_show(serve, visit):
    run = serve()
    old, new = run.page.pair(), run.page.pair()
    run.page.label(old), run.page.label(new)
    run.progress.phase, run.progress.budget = "browsing", 1
    tab = visit(run.page.url + "#history", is_routed=True)
    tab.route(f"**/{old['pair_id']}/*", lambda route: route.abort())
    expect(tab.locator("#replay-left")).to_be_visible()
    tab.click("#entries li:last-child button")
    expect(tab.locator("#replay-empty")).to_contain_text("Cannot load these clips")
    expect(tab.locator("#replay-left")).to_be_hidden()
    expect(tab.locator("#changes [data-choice=right]")).to_be_disabled()
    expect(tab.locator("#replay-about")).to_contain_text("No training is going on")
    expect(tab.locator("#counts")).to_contain_text("2 labels")


def test_quick_undos_all_count_and_the_counts_follow(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    first = shown(tab)
    press(tab, "l", "l", "r")
    settle(run, ["left", "left", "right"])
    vars(run.progress).update(phase="training", labels_due=3, sitting=20)
    run.collector.allow(3)
    tab.keyboard.type("zz")
    tab.click("#undo")
    settle(run, [])
    expect(tab.locator("#counts")).to_have_text("0 of 200 labels · 3 due now")
    assert shown(tab) == first


def test_an_undone_pair_is_kept_while_it_is_on_screen_and_free_once_the_tab_has_gone(serve, visit):
    run = serve(n_prefs=1, lease_seconds=1000.0)
    tab = visit(run.page.url)
    first = shown(tab)
    press(
        tab,
        "l",
    )
    settle(run, ["left"])
    with tab.expect_request(f"**/api/status*held={first}*"):
        tab.keyboard.press("z")
    settle(run, [])
    assert not run.page.get("api/pair?client=other")
    tab.goto("about:blank")
    assert wait_for(lambda: run.page.get("api/pair?client=other"), 30)["pair_id"] == first


def test_the_shortcuts_work_after_the_speed_menu_and_the_slider(serve, visit):
    run = serve()
    tab = visit(run.page.url)
    for choosing, answer in ((("ArrowDown", "Enter"), "ArrowLeft"), (("Escape",), "r")):
        shown(tab)
        tab.click("#transport select")
        for key in choosing:
            tab.keyboard.press(key)
        press(tab, answer)
    shown(tab)
    tab.click("#transport input")
    press(tab, "ArrowDown")
    settle(run, ["left", "right", "equal"])
    expect(tab.locator("#transport select")).to_have_value("2")


def test_the_run_ends_when_everyone_is_done_and_a_page_that_is_done_takes_no_answer(serve, visit):
    run = serve()
    waiting = run.linger("browsing")
    ann, bob = visit(run.page.url, "ann"), visit(run.page.url, "bob")
    press(ann, "l"), shown(bob)
    ann.click("nav >> text=Progress")
    ann.dblclick("#done", delay=80)
    expect(ann.locator("#finished")).to_contain_text("1 other open page")
    expect(ann.locator("#notice")).to_be_hidden()
    ann.click("nav >> text=Label")
    expect(ann.locator("#empty-title")).to_have_text("You are done")
    ann.clock.fast_forward(1000), ann.keyboard.type("rz")
    expect(ann.locator("#notice")).to_contain_text("Not counted")
    bob.reload()
    press(bob, "e")
    settle(run, ["left", "equal"])
    assert waiting.is_alive()
    ann.click("nav >> text=Progress"), ann.click("#rejoin"), ann.click("nav >> text=Label")
    press(ann, "r")
    settle(run, ["left", "equal", "right"])
    for tab in (ann, bob):
        tab.click("nav >> text=Progress"), tab.click("#done")
    waiting.join(30)
    assert not waiting.is_alive()


def test_a_double_click_asks_for_one_lesson_of_the_typed_size_and_reports_no_failure(serve, visit):
    run = serve()
    run.linger()
    tab, asked = visit(run.page.url + "#progress"), []
    tab.on("request", lambda request: request.url.endswith("api/more") and asked.append(request))
    tab.click("#more-count", click_count=3)
    tab.keyboard.type("12")
    tab.dblclick("text=Not what I meant", delay=150)
    tab.wait_for_url("**#label")
    poll(tab)
    assert (run.site.take_lesson(), len(asked), run.choices()) == ((12, None), 1, [])
    expect(tab.locator("#notice")).to_be_hidden()


def test_history_opens_at_a_linked_pair_and_stays_there(serve, visit):
    run = serve()
    oldest = run.collector.next_pair()

    def answer(count):
        with run.store.transaction():
            for _ in range(count):
                run.store.put_label(run.store.add_pair(39, 40).pair_id, "equal", "bob")

    run.collector.answer(oldest.pair_id, "left", "anonymous")
    answer(60)
    run.progress.goal = 1
    tab = visit(f"{(run.folder / 'ui.html').as_uri()}#history/{oldest.pair_id}")
    stage = tab.locator("#replay-stage")
    expect(stage).to_have_attribute("data-pair", oldest.pair_id)
    expect(tab.locator("#replay-about")).to_contain_text("no longer trained on")
    tab.click("#changes [data-choice=right]")
    wait_for(lambda: run.choices()[0] == "right")
    tab.click("#entries li:last-child button")
    picked = run.store.history()[49].pair_id
    answer(60)
    expect(tab.locator("#entries li:first-child")).to_have_attribute("value", "121")
    expect(stage).to_have_attribute("data-pair", picked)
    run.collector.undo(picked)
    expect(tab.locator("#replay-about")).to_have_text("This answer has been undone.")


def test_advice_and_the_success_rate_are_shown_only_where_there_are_some(serve, visit):
    run = serve()
    tab = visit(run.page.url + "#progress", viewport={"width": 375, "height": 553})
    card = tab.locator("[data-curve='return/success_rate']")
    expect(tab.locator("#folder")).not_to_be_empty()
    expect(card).to_be_hidden(), expect(tab.locator("#advice")).to_be_hidden()
    curves = [{"step": step, "return/success_rate": step / 400} for step in (100, 300)]
    advice = ["Mostly <b>ties</b>.", "It is stuck. " * 20 + "Give more."]
    vars(run.progress).update(step=300, curves=curves, advice=advice)
    expect(card.locator("output")).to_have_text("75%")
    expect(tab.locator("#advice li")).to_have_text(advice)
    last, whole = (tab.locator(x).last.bounding_box() for x in ("#advice li", "#advice"))
    assert last["y"] + last["height"] <= whole["y"] + whole["height"] < 553
