"""The reward on a pretrained encoder, for which a small one with random weights stands in."""

import importlib.util
import shutil
import sys

import numpy as np
import pytest

import rlhp
from rlhp.envs.spaces import shrink_planes
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.encoded import encoder
from rlhp.run import checkpoints
from tests.rlhp.importers.recordings import write_table, write_video
from tests.rlhp.importers.test_lerobot_sets import labelled, sets  # noqa: F401
from tests.rlhp.nn import tiny_dinov2


def film(size, seed, steps=11):
    """A red square of that size, somewhere on a floor of some grey."""
    rng = np.random.default_rng(seed)
    pictures = np.full((steps, 64, 64, 3), rng.integers(90, 130), np.uint8)
    top, left = rng.integers(10, size=2)
    for step, picture in enumerate(pictures):
        picture[top : top + size, left + step : left + step + size] = (240, 20, 20)
    return pictures


@pytest.fixture(scope="module", autouse=True)
def stand_in():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoder, "published_weights", lambda: tiny_dinov2.weights(42))
        yield


def pretrained(folder, **settings):
    return rlhp.train(
        mode="pretrain_reward_predictor", load_prefs_dir=folder, log_dir=folder, **settings
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory, stand_in):
    """Larger squares were preferred."""
    folder = tmp_path_factory.mktemp("footage")
    (folder / "videos").mkdir()
    for size in range(4, 44, 3):
        write_video(folder / "videos" / f"{size}.gif", film(size, size))
    pairs = np.random.default_rng(0).permutation(np.transpose(np.triu_indices(14, 1)))[:40]
    rows = [(4 + 3 * small, 4 + 3 * large, "right") for small, large in pairs]
    made = rlhp.import_episodes(folder / "videos", folder / "run", reward_model="encoder")
    made.import_prefs(write_table(folder / "labels.csv", rows))
    return pretrained(made.folder)


def test_new_videos_are_ranked_as_the_labels_taught(run, tmp_path):
    for name, size, ending in (("a", 6, "gif"), ("b", 21, "mp4"), ("c", 39, "gif")):
        write_video(tmp_path / f"{name}.{ending}", film(size, 100 + size))
    table = run.score(tmp_path)
    assert np.argsort(table["score"]).tolist() == [0, 1, 2] and (table["spread"] > 0).all()
    figures = run.inspect()
    assert figures["held_out_accuracy"] > 0.8 and figures["explanation"][0]["features"] == ["image"]


@pytest.mark.slow
def test_frames_stay_in_their_videos_and_are_encoded_once(run, tmp_path, monkeypatch):
    store = LabelStore(run.folder, read_only=True)
    clip = store.clip(store.episodes()["10"][0])
    store.close()
    frames = [shrink_planes(np.moveaxis(picture, 2, 0), 168) for picture in film(10, 10)]
    np.testing.assert_array_equal(clip.next_frames["image"], frames)
    assert store.path.stat().st_size < 500_000  # the frames of the episodes alone take 13 MB

    monkeypatch.setattr(encoder.Encoder, "_build", lambda self: None)  # it can no longer encode
    again = pretrained(shutil.copytree(run.folder, tmp_path / "again"))
    scores = [x.inspect()["best_clips"][0]["reward"] for x in (run, again)]
    assert scores[1] == pytest.approx(scores[0], rel=0.3)


def test_a_step_gets_the_same_reward_from_score_from_python_and_from_onnx(run, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    frames = np.concatenate([film(8, 1, 5), film(36, 2, 6)])
    write_video(tmp_path / "a.gif", frames)
    before, after = frames[:-1], frames[1:]
    expected = run.reward(before, None, after).mean(axis=0)
    assert expected[0] < expected[-1]
    (file,) = run.export(tmp_path / "onnx")
    feed = {"observation": before[:, None].repeat(3, 1), "next_observation": after}
    (exported,) = runtime.InferenceSession(str(file)).run(["reward"], feed)
    scored = run.score(tmp_path / "a.gif", per_step=True)["score"][1:]
    np.testing.assert_allclose([exported, scored], [expected] * 2, atol=1e-3 * np.ptp(expected))


def test_it_is_the_default_for_videos_once_its_extra_is_installed(tmp_path, monkeypatch, caplog):
    write_video(tmp_path / "a.gif", film(9, 0))
    np.savez(tmp_path / "b.npz", observations=film(9, 0))
    caplog.set_level("INFO")
    models = []
    for number, (name, found) in enumerate((("a.gif", None), ("a.gif", sys), ("b.npz", sys))):
        caplog.clear()
        with monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda name: found)  # noqa: B023
            made = rlhp.import_episodes(tmp_path / name, tmp_path / str(number))
        models.append((made.config.reward_model, ".[encoder]" in caplog.text))
    assert models == [("objects", True), ("encoder", False), ("objects", False)]
    header = "left,right,choice,left_start,steps"
    rlhp.Run(tmp_path / "0").import_prefs(
        write_table(tmp_path / "a.csv", [("a", "a", "left", 2, 5)], header)
    )
    with pytest.raises(rlhp.UsageError, match=r"these have 64.*export_prefs"):
        pretrained(tmp_path / "0", reward_model="encoder")
    with pytest.raises(rlhp.UsageError, match="for imported episodes with colour images"):
        rlhp.train("MovingDot-v0", reward_model="encoder", log_dir=tmp_path / "dot")


def test_cameras_that_are_stored_as_images_get_it_too(sets, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: sys)
    assert rlhp.import_episodes(sets / "openpi", tmp_path / "run").config.reward_model == "encoder"


@pytest.mark.slow
def test_two_cameras_are_read_beside_the_state_and_the_actions(sets, tmp_path):  # noqa: F811
    made = pretrained(labelled(sets / "v3", tmp_path / "run", reward_model="encoder").folder)
    table = made.score(sets / "v3", per_step=True)
    assert table["index"].tolist() == list(range(len(table["score"])))
    better, worse = (table["score"][table["episode_index"] == x] for x in (2, 0))
    assert better[3:7].sum() > worse[:4].sum()


@pytest.mark.slow
def test_recorded_rewards_change_no_bit_of_what_is_learned(tmp_path):
    def learned(sign):
        source = tmp_path / str(sign) / "episodes"
        source.mkdir(parents=True)
        for size in (5, 20, 35):
            rewards = np.full(3, sign * size)
            np.savez(source / f"{size}.npz", observations=film(size, size, 4), rewards=rewards)
        made = rlhp.import_episodes(source, source.with_name("run"), reward_model="encoder")
        made.import_prefs(
            write_table(source.with_suffix(".csv"), [(5, 20, "right"), (35, 20, "left")])
        )
        assert sign * next(made.preferences()).left.rewards.sum() > 0
        return checkpoints.load(pretrained(made.folder).folder, checkpoints.REWARD).arrays

    np.testing.assert_equal(learned(1), learned(-3))
