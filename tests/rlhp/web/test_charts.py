"""Judging by charts, in a browser."""

import io

import numpy as np
from PIL import Image

from rlhp.core.specs import EnvSpec
from rlhp.envs import RECORDED
from tests.rlhp.envs import kettle
from tests.rlhp.fakes import random_clip
from tests.rlhp.web.browsers import expect, pixel, press, settle, shown
from tests.rlhp.web.conftest import filmed

LAPTOP = {"width": 1366, "height": 660}


def chart(tab, name):
    return tab.locator("#stage .trace", has=tab.get_by_title(name, exact=True))


def test_two_clips_are_laid_over_each_other_and_read_by_the_cursor(serve, visit):
    told = {"step_seconds": 90, "feature_names": "water_c=<i>water</i> (°C), lid=lid (on/ajar/off)"}
    run = serve(clips=[kettle.clip(2), kettle.clip(8, 2)], spec=kettle.spec(), meta=told)
    tab = visit(run.page.url, viewport=LAPTOP)
    order = 1 if run.store.pair(shown(tab)).left == 1 else -1
    slow, fast = (".side0", ".side1")[::order]
    water = chart(tab, "<i>water</i> (°C)")
    expect(chart(tab, "cost").locator(".totals b")).to_have_text(["1.60", "4.00"][::order])
    expect(chart(tab, "air_pa").locator(".y span")).to_have_text(["101,300", "101,320", "101,340"])
    expect(chart(tab, "lid").locator(".y span")).to_have_text(["on", "ajar", "off"])
    expect(tab.locator(f"#stage .legend{fast}")).to_contain_text("Episode ended at 7.5 min")

    plot, end = (water.locator(x).bounding_box() for x in (".plot", f".end.terminated{fast}"))
    assert abs(end["x"] + end["width"] / 2 - plot["x"] - 5 / 8 * plot["width"]) < 1
    for side, key in ((".side0", "left"), (".side1", "right")):
        line = water.locator(f".line{side} path").evaluate("x => getComputedStyle(x).stroke")
        expect(tab.locator(f"#choices [data-choice={key}]")).to_have_css("background-color", line)
    tab.mouse.move(plot["x"] + plot["width"] / 2, plot["y"] + 9)
    expect(water.locator("output")).to_have_text(["28", "52"][::order])
    expect(chart(tab, "lid").locator(f"output{fast}")).to_have_text("off")
    expect(tab.locator("#stage .controls > output")).to_have_text("at 6 min")
    tab.keyboard.press("."), tab.keyboard.press(".")
    expect(water.locator("output")).to_have_text(["32", "\N{EN DASH}"][::order])

    tab.click("#stage summary")
    tab.click("#stage label:has-text('air_pa')")
    tab.click("#stage >> text=Side by side")
    tab.reload()
    expect(water).to_have_count(2)
    expect(chart(tab, "air_pa")).to_have_count(0)
    expect(water.nth(int(order < 0)).locator(f".line{slow}")).to_have_count(1)
    press(tab, "ArrowLeft")
    settle(run, ["left"])


def test_the_most_charts_fit_a_laptop_and_scripts_get_them_as_a_picture(serve, visit):
    spec, rng = EnvSpec("arm", RECORDED, 0, vector_size=40, fps=10), np.random.default_rng(0)
    clips = [random_clip(spec, rng, steps) for steps in (1000, 20, 20)]
    run = serve(clips=clips, spec=spec, instructions="Prefer the calmer arm.")
    pair = run.page.pair()
    picture, sheet = (
        Image.open(io.BytesIO(run.page.get(x))) for x in (pair["left"], pair["sheets"][0])
    )
    assert pair["side_frames"] == [1, 1] and sheet.size == (5 * picture.width, picture.height)
    tab = visit(run.page.url, viewport=LAPTOP)
    expect(tab.locator("#stage .trace")).to_have_count(15)
    for box in ("main", "#stage .boards"):
        assert tab.locator(box).evaluate("x => x.scrollHeight <= x.clientHeight")


def test_charts_that_are_asked_for_play_below_the_pictures(serve, visit):
    tab = visit(serve(clips=[filmed(1), filmed(2)], meta={"charts": "move, x"}).page.url)
    shown(tab)
    tab.locator("#transport > input").fill("2")
    expect(tab.locator("#stage h3")).to_have_text(["move", "x"])
    expect(tab.locator("#stage .controls > output")).to_have_text("at step 3")
    assert pixel(tab, "left", 0, 0)[2] == 20 and tab.locator("#left").is_visible()
