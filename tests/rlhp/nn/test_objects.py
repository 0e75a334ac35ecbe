"""Frames whose contents are known, drawn by Pillow at eight times their size."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from rlhp.analysis.explaining.things import features_of
from rlhp.core.specs import EnvSpec
from rlhp.nn.objects import Objects

SIDE, FINER = 48, 8
WHITE, GREEN, RED, BLUE = (250, 250, 250), (50, 200, 50), (220, 50, 50), (60, 100, 240)
TABLE = np.random.default_rng(0).normal(100, 10, (12, 12, 3)).repeat(4, 0).repeat(4, 1)


def drawn(*discs, behind=0.0):
    """Each is a colour, a place with x to the right and y upwards from -1 to 1, and a radius."""
    layer = Image.new("RGBA", (SIDE * FINER,) * 2)
    for colour, (x, y), radius in discs:
        box = np.array([x - radius, -y - radius, x + radius, -y + radius])
        ImageDraw.Draw(layer).ellipse([*((box + 1) * SIDE * FINER / 2)], colour)
    pixels = np.reshape(layer, (SIDE, FINER, SIDE, FINER, 4)).mean(axis=(1, 3))
    return pixels[..., :3] + (1 - pixels[..., 3:] / 255) * behind


def as_bytes(frames):
    return np.clip(np.round(frames), 0, 255).astype(np.uint8)


def learned(frames):
    objects = Objects(EnvSpec("camera", "other", 2, np.shape(frames)[1:]))
    objects.learn(as_bytes(frames), np.random.default_rng(0))
    return objects


def read(objects, frames):
    found = objects(as_bytes(frames))
    return {x.name: found[:, x.columns[0]] for x in features_of(objects.weights(), 0)}


def places_of(rng, count=60):
    """`[count, 2, 2]`, of two things that do not overlap."""
    places = rng.uniform(-0.8, 0.8, (3 * count, 2, 2))
    return places[np.linalg.norm(places[:, 0] - places[:, 1], axis=1) > 0.3][:count]


@pytest.mark.parametrize("behind, noise", [(0.0, 0), (TABLE, 0), (TABLE, 3)])
def test_things_are_placed_more_finely_than_the_pixels(behind, noise):
    rng = np.random.default_rng(noise)
    places = places_of(rng)
    frames = [drawn((GREEN, a, 0.15), (RED, b, 0.1), behind=behind) for a, b in places]
    frames += rng.normal(0, noise, np.shape(frames))
    found = read(learned(frames[:40]), frames[40:])
    for colour, true, radius in zip(("green", "red"), places[40:].swapaxes(0, 1), (0.15, 0.1)):
        seen = np.transpose([found[f"{axis} of {colour}"] for axis in "xy"])
        assert np.abs(seen - true).mean() < 0.2 * 2 / SIDE
        assert found[f"size of {colour}"] == pytest.approx(np.sqrt(np.pi) * radius / 2, 0.15)
    gaps = np.linalg.norm(places[40:, 0] - places[40:, 1], axis=1)
    assert found["distance from green to red"] == pytest.approx(gaps, abs=0.07)


def test_a_thing_that_fills_most_of_the_frame_keeps_its_size_and_place():
    rng = np.random.default_rng(0)
    objects = learned([drawn((GREEN, rng.uniform(-0.8, 0.8, 2), 0.15)) for _ in range(40)])
    radii = np.array([0.7, 0.78, 0.82, 0.9])  # half of the frame is covered from 0.8 on
    found = read(objects, [drawn((GREEN, (0.1, 0), radius)) for radius in radii])
    assert found["size of green"] == pytest.approx(np.sqrt(np.pi) * radii / 2, 0.02)
    assert found["x of green"] == pytest.approx([0.1] * 4, abs=0.01)


def test_of_several_that_look_alike_the_nearest_is_told():
    rng = np.random.default_rng(0)

    def frame(me, *coins):
        return drawn((WHITE, me, 0.12), *((BLUE, at, 0.08) for at in coins))

    objects = learned([frame(*rng.uniform(-0.8, 0.8, (5, 2))) for _ in range(60)])
    far = (-0.8, -0.8), (-0.8, 0.8), (0.8, -0.8)
    found = read(objects, [frame((0.2, 0.2), (x, 0.2), *far) for x in (-0.2, 0.4, 0.7)])
    assert found["x offset from white to blue"] == pytest.approx([-0.4, 0.2, 0.5], abs=0.06)
    assert found["y offset from white to blue"] == pytest.approx([0, 0, 0], abs=0.04)
    assert found["closeness from white to blue"].argsort().tolist() == [2, 0, 1]


def test_a_thing_that_mostly_stays_where_it_began_is_not_taken_for_the_background():
    places = np.vstack([np.zeros((45, 2)), np.random.default_rng(0).uniform(-0.8, 0.8, (15, 2))])
    frames = [drawn((RED, at, 0.12), behind=60.0) for at in places]
    found = read(learned(frames), frames)
    assert found["size of red"] == pytest.approx(np.sqrt(np.pi) * 0.06, 0.1)
    assert found["x of red"] == pytest.approx(places[:, 0], abs=0.01)


def test_a_colour_that_turns_up_later_is_placed_and_noticed():
    frames = [drawn((GREEN, a, 0.1)) for a, _ in places_of(np.random.default_rng(0))]
    objects, later = learned(frames), [drawn((GREEN, (0, 0), 0.1), (RED, (0.5, -0.5), 0.1))]
    found = read(objects, later)
    assert [found[f"{x} of other"][0] for x in "xy"] == pytest.approx([0.5, -0.5], abs=0.01)
    assert objects.misses_much(as_bytes(later)) and not objects.misses_much(as_bytes(frames))


def test_each_camera_has_its_own_things_and_grey_levels_tell_things_apart():
    places = places_of(np.random.default_rng(0))
    both = [np.dstack([drawn((RED, a, 0.14)), drawn((RED, b, 0.1))]) for a, b in places]
    grey = [drawn((WHITE, a, 0.2), ((140,) * 3, b, 0.12))[..., :1] for a, b in places]
    for frames, names in (both, ("red", "red 2")), (grey, ("white", "grey")):
        found = read(learned(frames), frames)
        seen = np.transpose([found[f"x of {name}"] for name in names])
        assert np.abs(seen - places[:, :, 0]).mean() < 0.03


@pytest.mark.parametrize("shape", [(8, 8, 1), (33, 33, 4), (16, 16, 12)])
def test_any_frames_give_finite_features_however_they_are_batched(shape):
    rng = np.random.default_rng(0)
    noise = as_bytes(rng.uniform(0, 255, (40, *shape)))
    for seen in (noise, 0 * noise, noise[:1]):
        objects, alone = learned(seen), learned(seen)
        found = objects(noise.reshape(4, 10, *shape))
        assert np.isfinite(found).all() and found.any()
        assert found[2, 3] == pytest.approx(alone(noise[23]), abs=1e-4)
