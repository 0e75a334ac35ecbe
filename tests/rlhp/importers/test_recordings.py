import base64
import itertools
import json
import re
import shutil
import signal

import numpy as np
import pytest

from rlhp import Run, UsageError, import_episodes
from rlhp.media import sheets
from tests.commands import MAIN_JOB
from tests.rlhp.envs.samples import gym
from tests.rlhp.fakes import contents
from tests.rlhp.importers.recordings import greys, write_table, write_video, write_walks


def test_from_arrays_and_a_table_to_a_fitted_reward_and_its_report(rlhp, run, walks, tmp_path):
    worths = walks[1]
    pairs = list(itertools.combinations(worths, 2))[::4]
    rows = [(a, b, "left" if worths[a] > worths[b] else "right", 10, "<i>ann") for a, b in pairs]
    rows[0] = (
        max(worths, key=worths.get),
        min(worths, key=worths.get),
        "right",
        10,
        "<i>ann",
    )  # a slip
    table = write_table(tmp_path / "labels.csv", rows, "left,right,choice,steps,labeller")
    assert f"Added {len(rows)} labels" in rlhp("import_prefs", run.folder, table)
    assert "Added 0 labels" in rlhp("import_prefs", run.folder, table)
    assert "Imported 0 new" in rlhp("import_episodes", walks[0].parent / "episodes", run.folder)
    same = ("--load_prefs_dir", run.folder, "--log_dir", run.folder)
    rlhp("pretrain_reward_predictor", *same, "--n_initial_epochs", 10)

    figures = json.loads(rlhp("inspect", run.folder, "--json"))

    low, high = figures["held_out_interval"]
    assert (
        0.8 < low < figures["held_out_accuracy"] <= high
        and figures["true_reward_correlation"] > 0.9
    )
    assert figures["held_out_labels"] == len(rows)
    assert figures["disputed"][0]["pair_id"] == next(run.preferences()).pair_id
    page = (run.folder / "report.html").read_text()
    assert (
        "&lt;i&gt;ann" in page
        and "<i>" not in page
        and not re.search(r'(src|href)="(?!data:|ui.html#)', page)
    )
    assert base64.b64decode(re.search(r"webp;base64,([^\"]+)", page)[1])[8:12] == b"WEBP"
    seen = np.float32([[-1, 0, 0], [0, 0, 0], [1, 0, 0]])
    members = Run(run.folder).reward(seen, [1, 1, 1], seen)
    assert members.shape == (128, 3) and (np.diff(members.mean(axis=0)) > 0).all()


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"obs": np.zeros((5, 3))}, "no observations"),
        ({"observations": np.zeros((5, 4)), "actions": np.zeros(5, int)}, r"shape \(4,\).*\(3,\)"),
        (
            {"observations": np.zeros((9, 3)), "actions": np.zeros(5, int)},
            "9 observations and 5 actions",
        ),
        ({"observations": np.zeros((5, 3))}, "no actions"),
        ({"observations": np.zeros((0, 3))}, "at least one"),
        ({"observations": np.zeros((3, 3)), "terminals": [0, 1, 0]}, "at step 1, and goes on"),
        ({"observations": np.full((5, 3), np.nan), "actions": np.zeros(5, int)}, "NaN"),
        ({"observations": np.array([{}], object)}, "allow_pickle=False"),
        ({"observations": np.zeros((200, 3))}, "from 1 to 100 steps"),
        ({"observations": np.zeros((10**6, 3))}, "the limit is 1"),
    ],
)
def test_a_bad_episode_is_named_and_leaves_nothing(tmp_path, monkeypatch, arrays, message):
    monkeypatch.setattr("rlhp.importers.episodes.MAX_STEPS", 100)
    monkeypatch.setattr("rlhp.importers.sources.files.MAX_BYTES", 2**20)
    write_walks(tmp_path / "episodes", 2)
    np.savez_compressed(tmp_path / "episodes/bad.npz", **arrays)
    with pytest.raises(UsageError, match=f"bad.npz: .*{message}"):
        import_episodes(tmp_path / "episodes", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_people_see_the_videos_and_the_predictors_the_arrays(start, rlhp, tmp_path):
    """Episode e's frame f has the grey level 80 e + 8 f."""
    (tmp_path / "videos").mkdir()
    for number, ending in enumerate(("gif", "mp4", "webm")):
        write_video(tmp_path / f"videos/{number}.{ending}", greys(80 * number + 8 * np.arange(9)))
    alone = import_episodes(tmp_path / "videos", tmp_path / "alone")
    alone.import_prefs(write_table(tmp_path / "a.csv", [(1, 2, "left")]))
    levels = next(alone.preferences()).right.next_frames["image"].mean(axis=(1, 2, 3))
    assert (alone.spec.fps, alone.spec.image_shape) == (10, (64, 64, 3))
    assert levels == pytest.approx(160 + 8 * np.arange(9), abs=3)

    for number in range(3):
        np.savez(
            tmp_path / f"videos/{number}.npz",
            observations=80 * number + 8 * np.arange(9.0),
            rewards=np.zeros(8),
        )
    rlhp("import_episodes", tmp_path / "videos", tmp_path / "both", "--clip_steps", 4)
    command = start("label", tmp_path / "both", "--port", 0)
    page, seen = command.page(tmp_path / "both"), []
    for _ in range(8):
        pair = page.pair()
        seen.append(sheets.decode(page.get(pair["sheets"][0]), pair["frames"]).mean(axis=(1, 2, 3)))
        assert page.label(pair) == 201
    command.process.send_signal(signal.SIGINT)
    assert "pretrain_reward_predictor" in command.finish(130)
    arrays = [
        label.left.next_frames["vector"][:, 0] for label in Run(tmp_path / "both").preferences()
    ]
    assert np.array(seen) == pytest.approx(np.array(arrays), abs=3)

    (tmp_path / "videos/1.mp4").write_bytes(b"#EXTM3U\nnot a video")
    assert "1.mp4 and" in rlhp("import_episodes", tmp_path / "videos", tmp_path / "bad", status=2)


@pytest.mark.filterwarnings("ignore")
def test_a_minari_data_set(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    seen = np.random.default_rng(0).uniform(-1, 1, (2, 7, 3)).astype(np.float32)
    ends = {"terminations": [False] * 5 + [True], "truncations": [False] * 6}
    buffers = [
        EpisodeBuffer(observations=x, actions=2 * x[1:, :1], rewards=[1.0] * 6, **ends)
        for x in seen
    ]
    minari.create_dataset_from_buffers("swing/made-v0", buffers, env=gym.make("Pendulum-v1"))
    about = tmp_path / "swing/made-v0/data/metadata.json"
    about.write_text(json.dumps({**json.loads(about.read_text()), "minari_version": "0.99.0"}))
    for number, source in enumerate(("swing/made-v0", tmp_path / "swing/made-v0")):
        run = import_episodes(source, tmp_path / str(number))
        run.import_prefs(write_table(tmp_path / "a.csv", [("episode_1", 0, "left")]))
        clip = next(run.preferences()).left
        np.testing.assert_equal(
            (clip.next_frames["vector"], clip.actions), (seen[1, 1:], seen[1, 1:, :1])
        )
        assert clip.terminated.tolist() == ends["terminations"]


def test_demonstrations_start_the_policy_and_add_marked_pairs_outside_the_budget(rlhp, tmp_path):
    (tmp_path / "demos").mkdir()
    places = np.random.default_rng(0).uniform(-1, 1, (201, 2))
    np.savez(tmp_path / "demos/up.npz", observations=places, actions=np.full(200, 3))
    flags = (
        MAIN_JOB,
        "--synthetic_prefs",
        "--test_mode",
        "--demos",
        tmp_path / "demos",
        "--million_timesteps",
        1e-4,
    )
    printed = rlhp(*flags, "CartPole-v1", "--log_dir", tmp_path / "misfit", status=2)
    assert "(2,)" in printed and "(4,)" in printed and not (tmp_path / "misfit").exists()

    rlhp(*flags, "--n_prefs", 8, "--log_dir", tmp_path / "run")

    run, before = Run(tmp_path / "run"), contents(tmp_path / "demos")
    made = [label for label in run.preferences() if label.origin == "demonstration"]
    asked = [label for label in run.preferences() if label.origin == "asked"]
    assert run.summary["labels"] == len(asked) == 8 == len(made)
    assert all(label.choice == "left" and set(label.left.actions) == {3} for label in made)
    env = gym.make("MountainCar-v0").unwrapped
    env.action_space = gym.spaces.Discrete(5)
    assert {run.policy(env).act(place, deterministic=True) for place in places[:1]} == {3}
    shutil.rmtree(tmp_path / "demos")
    assert before and run.resume(million_timesteps=2e-4).summary["status"] == "finished"
