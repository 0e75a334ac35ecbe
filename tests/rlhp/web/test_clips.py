"""How clips are shown: unequal lengths, endings, and numbers in place of pictures."""

import dataclasses
import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

import rlhp
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.envs import RECORDED
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from tests.rlhp.fakes import DOT
from tests.rlhp.importers.test_lerobot_sets import sets  # noqa: F401
from tests.rlhp.web.browsers import expect, pixel, press, settle, shown
from tests.rlhp.web.conftest import filmed

ARM = EnvSpec("arm", RECORDED, 0, vector_size=6, fps=10)
NAMES = ["fixed", "elbow", "<i>wrist</i>", "grip", "force", "height"]
FEATURES = [{"name": name, "unit": "rad" * (name == "elbow")} for name in NAMES]


def ramp(top, steps, episode):
    """Feature i rises from 0 to i * top."""
    vectors = np.outer(np.linspace(0, top, steps + 1), np.arange(6)).astype(np.float32)[None]
    never = np.zeros((1, steps), bool)
    actions = np.zeros((1, steps, 0), np.float32)
    played = Trajectory({"vector": vectors}, actions, never, never, {"vector": vectors[0, :0]})
    return Clip(played, episode=episode)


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


def test_numbers_are_charted_with_names_on_one_scale_and_a_choice_of_features(serve, visit):
    about = {"meta": {"features": FEATURES}, "tasks": ["Lift the <b>cup</b>"] * 2}
    run = serve(clips=[ramp(1, 5, "a"), ramp(4, 10, "b")], spec=ARM, **about)
    tab = visit(run.page.url)
    low, high = (tab.locator(f"figure:has(#{side})") for side in sides(run, shown(tab)))
    expect(tab.locator("#task")).to_have_text("Task: Lift the <b>cup</b>")
    for side, last_point in ((low, "L50 75h0"), (high, "L100 0h0")):
        expect(side.locator("h3")).to_have_text(["elbow (rad)", *NAMES[2:5]])
        expect(side.locator(".y").first.locator("span")).to_have_text(["4", "0"])
        expect(side.locator(".x").last.locator("span")).to_have_text(["0", "1 s"])
        assert side.locator("path").first.get_attribute("d").endswith(last_point)
    assert tab.locator("#stage .clips").evaluate("x => x.scrollHeight <= x.clientHeight")
    tab.click("#transport summary")
    for name in ("elbow (rad)", "height"):
        tab.click(f"#transport label:has-text('{name}')")
    tab.reload()
    expect(low.locator("h3")).to_have_text(NAMES[2:])
    press(tab, "ArrowLeft")
    settle(run, ["left"])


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


def test_unnamed_features_take_the_names_of_the_observations_parts(serve):
    def part(key, size):
        box = {"kind": "Box", "dtype": "float32", "low": [None], "high": [None]}
        return {"path": [key], "shape": [size], **box}

    spaces = {"observation": [part("grip", 1), part("joints", 5)]}
    spec = EnvSpec("arm", RECORDED, 0, vector_size=6, spaces=spaces)
    run = serve(clips=[ramp(1, 5, "a"), ramp(4, 10, "b")], spec=spec)
    pair = run.page.pair()
    names = [feature["name"] for feature in run.page.get(pair["traces"])["features"]]
    assert names == ["grip", *(f"joints {index}" for index in range(5))]
    assert Image.open(io.BytesIO(run.page.get(pair["left"]))).n_frames in (5, 10)
