"""Real runs, from the first label to Done."""

import csv
import io

import numpy as np
import pytest

from benchmarks.labeller import CENTRE, CORNER, teach
from rlhp import Run
from rlhp.envs import moving_dot
from tests.commands import MAIN_JOB, summary, wait_for
from tests.rlhp.web.browsers import expect, press

SMALL = (
    MAIN_JOB,
    "--test_mode",
    "--port",
    0,
    "--n_initial_prefs",
    2,
    "--n_prefs",
    4,
    "--sittings",
    1,
)


def nearness_pays(goal, folder):
    """How the predicted return of a short, straight walk correlates with its nearness to the goal."""
    rng = np.random.default_rng(0)
    starts, moves = rng.integers(moving_dot.SIZE, size=(200, 1, 2)), rng.integers(5, size=(200, 1))
    walks = starts + 4 * np.arange(11)[:, None] * moving_dot.MOVES[moves]
    walks = np.clip(walks, 0, moving_dot.SIZE - 1)
    before, after = (
        {"vector": moving_dot.features(part.reshape(-1, 2))}
        for part in (walks[:, :-1], walks[:, 1:])
    )
    returns = Run(folder).reward(before, moves.repeat(10), after).reshape(-1, 200, 10).sum((0, 2))
    distances = np.linalg.norm(walks[..., ::-1] - goal, axis=2).mean(axis=1)
    return np.corrcoef(returns, -distances)[0, 1]


@pytest.mark.slow
def test_label_watch_undo_after_the_end_download_and_press_done(start, visit, tmp_path):
    command = start(*SMALL, "--log_dir", tmp_path)
    page = command.page(tmp_path)
    tab = visit(page.url, "ann")
    expect(tab.locator("#instructions")).to_contain_text("Any other goal will do")
    press(tab, "l", "r")
    expect(tab.locator("#counts")).to_contain_text("2 left of this sitting\u2019s 2")
    press(tab, "l", "r")

    expect(tab.locator("#episode-about")).to_have_text("Final agent")
    expect(tab.locator("#activity")).to_have_text("Finished · step 2,000 of 2,000")
    expect(tab.locator("#first-canvas")).to_be_visible()
    expect(tab.locator("#episode-reward")).to_contain_text("Predicted reward")
    expect(tab.locator("#folder")).to_have_text(str(tmp_path))
    for curve in ("return/true", "labels/count"):
        assert tab.locator(f"[data-curve='{curve}'] path").get_attribute("d").count("L") >= 1
    with tab.expect_download() as download:
        tab.click("#get-film")
    assert download.value.path().read_bytes()[4:8] == b"ftyp"
    assert len(list(csv.DictReader(io.StringIO(page.get("api/labels.csv").decode())))) == 4

    tab.click("nav >> text=Label")
    tab.click("#undo")
    wait_for(lambda: page.get("api/status")["labels"] == 3)
    press(tab, "e")
    tab.click("nav >> text=Progress")
    tab.click("text=Train on the changed labels")
    wait_for(lambda: page.get("api/status")["step"] > 3000)
    tab.click("#done")
    command.finish()
    assert [label.choice for label in Run(tmp_path).preferences()] == [
        "left",
        "right",
        "left",
        "equal",
    ]
    tab.click("nav >> text=Label")
    expect(tab.locator("#empty-text")).to_contain_text("You can close this page")
    expect(tab.locator("#undo")).to_be_disabled()


@pytest.mark.slow
def test_teach_the_centre_and_then_a_corner(start, visit, tmp_path):
    short = ("--million_timesteps", 0.006, "--n_prefs", 40, "--sittings", 1)
    command = start(MAIN_JOB, *short, "--port", 0, "--log_dir", tmp_path)
    page = command.page(tmp_path)
    tab = visit(page.url + "#history")
    teach(page, 40, CENTRE)
    command.until_it_says("The page stays open")
    assert nearness_pays(CENTRE, tmp_path) > max(0.4, nearness_pays(CORNER, tmp_path))
    tab.click("nav >> text=Progress")
    expect(tab.locator("#accuracy")).to_contain_text("Random answers would get 50% to 65%")
    expect(tab.locator("#verdict")).to_have_text(f"Verdict: {summary(tmp_path)['verdict']}")
    tab.check("#new-goal")
    # By a key, since the last film may move the button. It wants the new instructions first.
    tab.press("text=Not what I meant", "Enter")
    expect(tab.locator("#new-instructions")).to_be_focused()
    tab.keyboard.type("Go to the <b>corner</b>")
    tab.keyboard.press("Enter")
    tab.wait_for_url("**#label")
    expect(tab.locator("#instructions")).to_have_text("Go to the <b>corner</b>")
    tab.goto("about:blank")  # or it would keep three of the pairs
    teach(page, 30, CORNER)
    tab = visit(page.url + "#progress")
    expect(tab.locator("#accuracy")).to_contain_text("no longer trained on", timeout=180_000)
    tab.goto("about:blank")
    teach(page, 10, CORNER)
    command.finish()  # by itself, as no page is open
    assert summary(tmp_path)["labels"] == 80
    assert nearness_pays(CORNER, tmp_path) > max(0.4, nearness_pays(CENTRE, tmp_path))
    Run(tmp_path).go_back()
    assert nearness_pays(CENTRE, tmp_path) > max(0.4, nearness_pays(CORNER, tmp_path))


def test_one_sided_answers_are_named_within_the_first_sitting(start, visit, tmp_path):
    command = start(MAIN_JOB, "--n_initial_prefs", 40, "--port", 0, "--log_dir", tmp_path)
    page = command.page(tmp_path)
    tab = visit(page.url + "#history")
    for _ in range(12):
        page.label(page.pair(), "left", "Ann")
    expect(tab.locator("#advice")).to_contain_text('Ann\u201d are "left"')
    command.until_it_says("they teach nothing")
