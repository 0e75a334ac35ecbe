"""How filmed clips are shown: unequal lengths, endings and cameras."""

import dataclasses
import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

import rlhp
from rlhp.feedback.store.label_store import LabelStore
from tests.rlhp.fakes import DOT
from tests.rlhp.importers.test_lerobot_sets import sets  # noqa: F401
from tests.rlhp.web.browsers import expect, pixel, shown
from tests.rlhp.web.conftest import filmed


def sides(run, pair_id):
    """Those of the first clip and of the second."""
    return ("left", "right") if run.store.pair(pair_id).left == 1 else ("right", "left")


@pytest.mark.parametrize(
    "ending, words",
    [("terminated", "Episode ended"), ("truncated", "Time limit"), (None, "Clip stops")],
)
def test_a_short_clip_waits_on_its_last_frame_and_says_why(serve, visit, ending, words):
    """At 15 steps a second, and with a picture for every other step of the long clip."""
    run = serve(clips=[filmed(1, 3, ending), filmed(2, 12, stride=2)])
    tab = visit(run.page.url)
    short, long = sides(run, shown(tab))
    expect(tab.locator(f"#{short}-ending")).to_have_text(f"{words} at 0.2 s")
    expect(tab.locator(f"#{long}-ending")).to_be_empty()
    for at, short_step, long_step in ((1, 1, 0), (2, 2, 2), (11, 2, 10)):
        tab.locator("#transport > input").fill(str(at))
        assert pixel(tab, short, 0, 0) == [255, 1, 10 * short_step]
        assert pixel(tab, long, 0, 0) == [255, 2, 10 * long_step]
        assert tab.locator("#stage .over").count() == (at >= 2)


def test_brief_clips_start_slowed_down_and_their_lengths_can_be_told_apart(serve, visit):
    clips = [filmed(1, 23, "terminated"), filmed(2, 24, "terminated")]
    run = serve(clips=clips, spec=dataclasses.replace(DOT, fps=125))
    tab = visit(run.page.url)
    for side, seconds in zip(sides(run, shown(tab)), (0.18, 0.19)):
        expect(tab.locator(f"#{side}-ending")).to_have_text(f"Episode ended at {seconds} s")
    expect(tab.locator("#transport select")).to_have_value("0.25")


def test_the_animation_of_a_clip_that_terminates_holds_a_banner(serve):
    run = serve(clips=[filmed(1, 3, "terminated"), filmed(2, 3)])
    pair = run.page.pair()
    for side, has_ended in zip(sides(run, pair["pair_id"]), (True, False)):
        frames = ImageSequence.Iterator(Image.open(io.BytesIO(run.page.get(pair[side]))))
        *_, (seconds, corner) = [
            (frame.info["duration"] / 1000, frame.convert("RGB").getpixel((0, 0)))
            for frame in frames
        ]
        assert (seconds > 0.8, corner != (255, 2 - has_ended, 20)) == (has_ended, has_ended)


def test_a_white_dot_in_a_corner_is_set_off_from_a_light_page(serve, visit):
    tab = visit(serve().page.url, color_scheme="light")
    shown(tab)
    box = tab.locator("#left").bounding_box()
    around = {"x": round(box["x"]) - 2, "y": round(box["y"]) - 2, "width": 4, "height": 4}
    corner = np.asarray(Image.open(io.BytesIO(tab.screenshot(clip=around))).convert("RGB"))
    assert corner[0, 0].max() < 140 and corner[3, 3, 0] == 255


def test_on_a_phone_each_camera_is_named_and_as_wide_as_its_side(serve, visit, sets, tmp_path):  # noqa: F811
    with LabelStore(
        rlhp.import_episodes(sets / "v3", tmp_path / "made", frame_size=16).folder
    ) as store:
        run = serve(store=store)
    tab = visit(run.page.url, viewport={"width": 375, "height": 667}, is_mobile=True)
    shown(tab)
    expect(tab.locator("#stage .views span")).to_have_text(["top", "wrist"] * 2)
    assert all(x.bounding_box()["width"] > 165 for x in tab.locator("#stage canvas").all())
    tab.keyboard.press(" ")
    assert pixel(tab, "left", 48, 70)[0] + pixel(tab, "left1", 48, 70)[0] == pytest.approx(
        255, abs=6
    )
