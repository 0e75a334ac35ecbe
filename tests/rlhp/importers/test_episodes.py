"""What becomes of each kind of array and video."""

import collections
import contextlib
import logging

import numpy as np
import pytest

from rlhp import UsageError, import_episodes
from rlhp.feedback.store.label_store import LabelStore
from tests.rlhp.importers.recordings import greys, write_video, write_walks


@pytest.fixture
def imported(tmp_path):
    """Import one episode of these arrays, and return the store."""
    with contextlib.ExitStack() as stack:

        def run(name="a", draw=None, **arrays):
            (tmp_path / name).mkdir(exist_ok=True)
            np.savez(tmp_path / name / f"{name}.npz", **arrays)
            import_episodes(tmp_path / name, tmp_path / "run", draw=draw)
            return stack.enter_context(LabelStore(tmp_path / "run", True))

        yield run


def episode(store, name="a"):
    return store.clip(store.episodes()[name][0])


def flat(values, dtype=float):
    """An image of one value for each step."""
    return np.array(values, dtype)[:, None, None].repeat(32, 1).repeat(40, 2)


@pytest.mark.parametrize(
    "images, levels",
    [
        (flat([500, 1200, 4000], np.uint16), [0, 51, 255]),
        (flat([0.5, 1.2, 4.0]), [0, 51, 255]),
        (flat([-1, 0, 0.6]), [0, 127, 204]),
        (flat([0.2, 0.4, 0.8]), [51, 102, 204]),
        (flat([10.0, 20, 200]), [10, 20, 200]),
        (flat([0, 1, 0], np.uint8), [0, 255, 0]),
        (flat([0, 1, 0], bool), [0, 255, 0]),
    ],
)
def test_images_of_any_scale_keep_their_values_for_the_reward_and_people(imported, images, levels):
    store = imported(observations=images)
    assert episode(store).next_frames["image"].mean((1, 2, 3)) == pytest.approx(levels, abs=1)
    assert np.mean(store.video("a").pictures([0, 1, 2]), (1, 2, 3)) == pytest.approx(levels, abs=1)


def test_later_images_on_another_scale_are_refused(imported):
    imported(observations=flat([0.0, 1.0]))
    with pytest.raises(UsageError, match="run from 0 to 255, and the run's from 0 to 1"):
        imported("b", observations=flat([0.0, 255.0]))


COLOURS = np.uint8([[200, 0, 0], [0, 200, 0], [0, 0, 200], [90, 90, 0]])[:, None, None]
FRAMES = COLOURS.repeat(32, 1).repeat(40, 2)
GREYS = flat([40, 80, 120, 160, 200, 240], np.uint8)


@pytest.mark.parametrize(
    "observations, channels, shown",
    [
        (np.concatenate([FRAMES, 255 - FRAMES], -1), 6, np.hstack([FRAMES[1], 255 - FRAMES[1]])),
        (np.stack([FRAMES[:-1], FRAMES[1:]], 1), 6, FRAMES[2]),
        (np.moveaxis(np.concatenate([FRAMES[:-1], FRAMES[1:]], -1), -1, 1), 6, FRAMES[2]),
        (np.stack([GREYS[n : n + 3] for n in range(4)], 1), 4, np.dstack([GREYS[4]] * 3)),
    ],
    ids=["two cameras", "a stack", "a stack in the channels", "a grey stack"],
)
def test_people_see_each_camera_and_the_newest_of_a_stack(imported, observations, channels, shown):
    store = imported(observations=observations)
    assert (store.spec.image_shape[2], store.spec.vector_size) == (channels, 0)
    np.testing.assert_array_equal(store.video("a").pictures([1])[0], shown)


def test_every_array_and_file_is_used_or_named(imported, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("rlhp"), "propagate", True)
    (tmp_path / "a").mkdir()
    (tmp_path / "a/b.wmv").touch()
    (tmp_path / "a/a.txt").write_text("Öffne die Tür\r\n", "utf-16")
    names = {"feature_names": ["x", "v"], "feature_units": ["m", "m/s"], "action_names": ["push"]}
    steps = {"action": np.ones((3, 1)), "reward": [1, 2, 3], "terminals": [0, 0, 1]}
    store = imported(observations=np.eye(4, 2), images=FRAMES, fps=2, qpos=[0], **names, **steps)
    clip = episode(store)
    assert (clip.rewards.tolist(), clip.terminated.tolist()) == ([1, 2, 3], [False, False, True])
    assert store.meta["features"] == [{"name": "x", "unit": "m"}, {"name": "v", "unit": "m/s"}]
    assert store.meta["action_features"] == [{"name": "push", "unit": ""}]
    assert (store.spec.fps, store.task("a")) == (2, "Öffne die Tür")
    np.testing.assert_array_equal(store.video("a").pictures(range(4)), FRAMES)
    assert "Not used: the file b.wmv, the array qpos." in caplog.text
    with pytest.raises(UsageError, match="it has v m where the run has x m"):
        imported("c", observations=np.eye(4, 2), **{**names, "feature_names": ["v", "x"]}, **steps)


def test_arrays_of_another_rate_are_brought_to_the_runs(imported):
    imported(observations=np.arange(5.0), actions=np.zeros(4), rewards=np.ones(4), fps=10)
    faster = {"observations": np.arange(10.0), "actions": np.arange(9.0), "rewards": np.ones(9)}
    clip = episode(imported("b", fps=30, **faster), "b")
    assert clip.next_frames["vector"].ravel().tolist() == [3, 6, 9]
    assert (clip.actions.ravel().tolist(), clip.rewards.tolist()) == ([0, 3, 6], [3, 3, 3])


def test_a_function_draws_the_steps_even_of_episodes_that_are_in_the_run(imported):
    def draw(observation, action):
        return np.full((15, 21, 3), (observation[0], action, 0), np.uint8)

    arrays = {"observations": 50.0 * np.arange(4)[:, None], "actions": [200.0, 100.0, 0.0]}
    assert imported(**arrays).video("a") is None
    pictures = np.array(imported(draw=draw, **arrays).video("a").pictures(range(3)))
    np.testing.assert_allclose(pictures[:, 7, 7, :2], [[50, 200], [100, 100], [150, 0]], atol=3)
    for bad, message in (
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: None, "not a picture"),
    ):
        with pytest.raises(UsageError, match=f"a.npz: at step 0, .*{message}"):
            imported(draw=bad, **arrays)


@pytest.mark.parametrize("array", ["observations", "actions", "rewards"])
def test_a_corrected_episode_is_not_taken_for_the_stored_one(imported, array):
    arrays = dict.fromkeys(("observations", "actions", "rewards"), np.zeros(5))
    imported(**arrays)
    with pytest.raises(UsageError, match=f"another episode of this name, with different {array}"):
        imported(**{**arrays, array: np.ones(5)})


def test_episodes_that_come_later_get_their_share_of_the_clips(tmp_path):
    for seed, name in enumerate(("early", "late")):
        write_walks(tmp_path / name, 10, (100, 101), seed)
        for path in (tmp_path / name).iterdir():
            path.rename(path.with_name(f"{name}_{path.name}"))
        import_episodes(tmp_path / name, tmp_path / "run")
    with LabelStore(tmp_path / "run") as store:
        names = [store.clip(clip_id).episode for clip_id, _ in store.newest_clips(1000)]
    assert collections.Counter(name[:4] for name in names)["late"] == pytest.approx(100, abs=25)
    with pytest.raises(UsageError, match=r"--clip_steps .*cannot change"):
        import_episodes(tmp_path / "late", tmp_path / "run", clip_steps=3)


def test_videos_of_different_rates_look_alike_to_the_reward(tmp_path):
    (tmp_path / "videos").mkdir()
    for name, fps in (("fast.mp4", 30), ("slow.MOV", 10)):
        write_video(tmp_path / "videos" / name, greys(np.arange(fps) * 180 // fps), fps)
    assert import_episodes(tmp_path / "videos", tmp_path / "run").spec.fps == 10
    with LabelStore(tmp_path / "run") as store:
        for name in ("fast", "slow"):
            seen = episode(store, name).next_frames["image"].mean((1, 2, 3))
            assert seen == pytest.approx(18 * np.arange(10), abs=9)
            assert np.mean(store.video(name).pictures([7])) == pytest.approx(seen[7], abs=1)
    write_video(tmp_path / "videos/fast.mp4", greys([0] * 30), 30)
    with pytest.raises(UsageError, match="with different video"):
        import_episodes(tmp_path / "videos/fast.mp4", tmp_path / "run")
