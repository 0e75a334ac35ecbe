"""What the page's tests do in a browser."""

import pytest

from tests.commands import wait_for

playwright = pytest.importorskip(
    "playwright.sync_api", reason="the page is tested on the current runtime"
)
expect = playwright.expect
expect.set_options(timeout=30_000)
LOOK_MS = 550  # a little more than the page's shortest look


def shown(tab):
    """The pair on screen, once it has been there long enough to answer."""
    pair_id = tab.wait_for_selector("#stage[data-pair]", state="attached").get_attribute(
        "data-pair"
    )
    tab.clock.fast_forward(LOOK_MS)
    return pair_id


def poll(tab):
    """Have the page ask for the run's status now, and wait for the reply."""
    with tab.expect_response("**/api/status*"):
        tab.clock.fast_forward(LOOK_MS)


def press(tab, *keys):
    for key in keys:
        pair_id = shown(tab)
        tab.keyboard.press(key)
        expect(tab.locator("#stage")).not_to_have_attribute("data-pair", pair_id)


def settle(run, choices):
    wait_for(lambda: run.choices() == choices, 30)


def pixel(tab, canvas, x, y):
    script = "([id, x, y]) => [...document.getElementById(id).getContext('2d').getImageData(x, y, 1, 1).data]"
    return tab.evaluate(script, [canvas, x, y])[:3]


def until_preloaded(tab):
    script = (
        "import('./static/state.js').then(({state}) => state.queue.filter((x) => x.clips).length)"
    )
    wait_for(lambda: tab.evaluate(script) == 3, 30)


def stopped_after_one_label(run, tab, phase="labelling"):
    """The page then has three more pairs loaded."""
    press(tab, "l")
    settle(run, ["left"])
    until_preloaded(tab)
    run.progress.phase = phase
    poll(tab), poll(tab)
    run.stop()
