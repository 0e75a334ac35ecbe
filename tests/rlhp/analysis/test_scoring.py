"""Stored runs score the episodes that they were made of, against the rewards that are kept with them."""

import csv

import numpy as np
import pytest

from rlhp import UsageError
from tests.rlhp.importers.recordings import write_video
from tests.rlhp.released.conftest import old, unpacked  # noqa: F401

ARCHIVE = "format_2.tar.xz"


def bar(number):
    """The frames of an episode of the stored run `videos`."""
    pictures = np.zeros((13, 48, 64, 3), np.uint8)
    for step, picture in enumerate(pictures):
        picture[16:32, : 1 + step * (number + 1) // 2] = (250, 120, 20)
        picture += np.uint8(step % 2)  # or a GIF would merge equal frames
    return pictures


def test_videos_of_any_size_and_rate_are_scored_and_a_strange_one_is_marked(old, rlhp, tmp_path):  # noqa: F811
    (run, expected), folder = old("videos"), tmp_path / "new"
    folder.mkdir()
    write_video(folder / "=same.gif", bar(0))
    write_video(folder / "large.mp4", bar(5).repeat(3, 0).repeat(10, 1).repeat(10, 2), fps=30)
    write_video(folder / "small.gif", bar(5))
    write_video(folder / "strange.gif", 255 - bar(3))

    assert "such as strange" in rlhp("score", run.folder, folder, tmp_path / "out.csv")

    with (tmp_path / "out.csv").open() as file:
        same, large, small, _ = rows = list(csv.DictReader(file))
    sums = np.sum(expected["rewards"][0], axis=1)
    assert list(same)[:4] == ["episode", "score", "spread", "steps"] and same["episode"] == "'=same"
    assert [float(same[k]) for k in ("score", "spread")] == pytest.approx(
        [sums.mean(), sums.std()], abs=1e-3
    )
    gap = float(small["score"]) - float(same["score"])
    assert float(large["score"]) == pytest.approx(float(small["score"]), abs=gap / 10)
    assert {row["steps"] for row in rows} == {"13"}
    assert [row["unfamiliar"] for row in rows] == ["False"] * 3 + ["True"]


def test_each_step_of_arrays_is_scored(old, tmp_path):  # noqa: F811
    run, expected = old("arrays")
    clip = next(run.preferences()).left
    seen = np.vstack([clip.frames["vector"], clip.next_frames["vector"][-1:]])
    np.savez(tmp_path / "e0.npz", observations=seen, actions=clip.actions)
    np.savez(tmp_path / "far.npz", observations=seen - 20, actions=clip.actions)
    table = run.score(tmp_path / "e0.npz", per_step=True)
    assert table["step"].tolist() == list(range(12)) and not table["unfamiliar"].any()
    np.testing.assert_allclose(table["score"], np.mean(expected["rewards"][0], 0), atol=2e-4)
    np.testing.assert_allclose(table["spread"], np.std(expected["rewards"][0], 0), atol=2e-4)
    assert run.score(tmp_path / "far.npz")["unfamiliar"].tolist() == [True]
    for file, message in (("out.xlsx", "or .parquet"), ("nowhere/out.csv", "folder that exists")):
        with pytest.raises(UsageError, match=message):
            run.score(tmp_path / "e0.npz", tmp_path / file)


def test_the_reward_and_its_export_take_raw_frames_of_any_size(old, tmp_path):  # noqa: F811
    run, expected = old("videos")
    frames = bar(0)
    stacks = frames[np.maximum(np.arange(13)[:, None] + np.arange(-3, 0), 0)]
    np.testing.assert_allclose(run.reward(stacks, None, frames), expected["rewards"][0], atol=2e-4)

    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(str(run.export(tmp_path / "onnx")[0]))
    rng = np.random.default_rng(0)
    for size in ((48, 64), (20, 20), (11, 17), (30, 50), (487, 301)):
        stacks = rng.integers(0, 256, (2, 4, *size, 3), np.uint8)
        fed = {"observation": stacks[:, :3], "next_observation": stacks[:, 3]}
        (members,) = session.run(["members"], fed)
        ours = run.reward(stacks[:, :3], None, stacks[:, 3])
        np.testing.assert_allclose(members.T, ours, atol=1e-4)
