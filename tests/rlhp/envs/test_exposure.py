"""Whatever type and range a camera has, a bright square stays bright on its dark ground."""

import numpy as np
import pytest

import rlhp
from rlhp.envs import gyms
from rlhp.envs.spaces import Observations, describe
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media.pictures import as_picture
from rlhp.system.errors import RunError
from tests.rlhp.envs import samples
from tests.rlhp.envs.samples import spaces


def square(dark, bright, dtype):
    """`[48, 48, channels]`, with a little grain."""
    share = np.random.default_rng(0).uniform(0, 0.1, (48, 48, 1))
    share[16:32, 16:32] = 1
    return (np.add(dark, share * np.subtract(bright, dark))).astype(dtype)


def with_holes(image):
    image[0, :2] = [[0], [65535]]
    return image


# Each image, with the upper bounds of its space.
CAMERAS = {
    "floats in a space of bytes": (square([0.1] * 3, 0.9, "f4"), 255),
    "bytes in a space of floats": (square([20] * 3, 230, "f4"), 1),
    "colour and depth": (square([0.1] * 3 + [900], [0.9] * 3 + [2000], "f4"), [1, 1, 1, 5000]),
    "both under one bound": (square([0.1] * 3 + [900], [0.9] * 3 + [2000], "f4"), 5000),
    "millimetres with holes": (with_holes(square(600, 1500, "u2")), 65535),
    "a depth buffer": (square(0.981, 0.995, "f4"), 1),
    "a mask": (square(0, 1, "u1"), 255),
}


def space_of(image, high):
    high = np.broadcast_to(high, image.shape).astype(image.dtype)
    return spaces.Box(np.zeros_like(high), high, dtype=image.dtype)


def simulator(image, high, like=None):
    members = {"observation_space": space_of(image, high), "observe": lambda _: image}
    factory = type("Camera", (samples.Registered,), members)
    return gyms.start("made:Camera", factory, {}, (), like, False, 0)


def contrast(picture):
    middle = len(picture) // 2
    return (picture[middle, middle].astype(int) - picture[5, 5]).min()


@pytest.mark.parametrize("first", [False, True], ids=["channels last", "channels first"])
@pytest.mark.parametrize("name", CAMERAS)
def test_a_simulators_image_keeps_its_contrast(name, first):
    image, high = CAMERAS[name]
    if first:
        image, high = np.moveaxis(image, 2, 0), np.reshape(high, (-1, 1, 1))
    env = simulator(image, high)
    assert contrast(env.reset()["image"]) > 40
    # A later start reads it alike, whatever that one sees first.
    assert (simulator(image, high, env.spec).reset()["image"] == env.reset()["image"]).all()


@pytest.mark.parametrize("name", CAMERAS)
def test_a_recordings_image_keeps_its_contrast_for_the_reward_and_for_people(tmp_path, name):
    np.savez(tmp_path / "a.npz", observations=[CAMERAS[name][0]] * 6)
    run = rlhp.import_episodes(tmp_path / "a.npz", tmp_path / "run")
    with LabelStore(run.folder, read_only=True) as store:
        assert contrast(store.clip(1).frames["image"][0]) > 40
        assert contrast(store.video("a").pictures([0])[0][:, :48]) > 40


@pytest.mark.parametrize("name", CAMERAS)
def test_with_only_a_space_to_go_by_the_contrast_is_kept_or_the_image_is_refused(name):
    image, high = CAMERAS[name]
    reader = Observations(describe(space_of(image, high), spaces.Discrete(2))["observation"])
    if name == "colour and depth":
        assert contrast(reader.encode_all([image] * 30)["image"][0]) > 40
        return
    with pytest.raises(RunError, match=r"would lose its picture: its values run from .* to"):
        reader.encode_all([image] * 30)


def test_a_later_view_of_a_wall_passes_and_one_beyond_the_range_is_refused():
    spec = simulator(square(600, 1500, "u2"), 65535).spec
    Observations.of(spec).encode_all([square(900, 910, "u2")] * 30)
    with pytest.raises(RunError, match="run from 5000 to 9000"):
        Observations.of(spec).encode_all([square(5000, 9000, "u2")] * 500)


def test_a_run_that_was_stored_without_levels_reads_its_images_as_it_did():
    image, high = CAMERAS["colour and depth"]
    stored = simulator(image, high).spec
    del stored.spaces["observation"][0]["levels"]
    assert simulator(image, high, stored).reset()["image"][42, 42].tolist() == [0, 0, 0, 102]


@pytest.mark.parametrize(
    "dark, bright, dtype",
    [
        (0.25, 1.0005, "f8"),
        (0.2, 3, "f4"),
        (-1, 1, "f2"),
        (50, 200, "i8"),
        (900, 4000, "u2"),
        (0, 1, "u1"),
    ],
)
def test_a_rendering_keeps_its_contrast(dark, bright, dtype):
    rendering = square([dark] * 3, bright, dtype)
    assert contrast(as_picture(rendering)) > 120 and as_picture(rendering)[:9].max() < 100
    assert contrast(as_picture(np.dstack([rendering, np.full((48, 48), 255, dtype)]))) > 120


@pytest.mark.parametrize("bad", [np.nan, 1e39])
def test_a_bad_number_is_named_with_its_feature_and_its_step(tmp_path, bad):
    observations = np.zeros((9, 5))
    observations[7, 3] = bad
    np.savez(tmp_path / "a.npz", observations=observations)
    with pytest.raises(rlhp.UsageError, match=r"observation\[3\] is (nan|1e\+39) at step 7"):
        rlhp.import_episodes(tmp_path / "a.npz", tmp_path / "run")
