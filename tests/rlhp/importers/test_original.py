"""Files in the original's formats, made here."""

import gzip
import json
import os
import pickle
import sys
import types
import zlib

import numpy as np
import pytest
from PIL import Image

from rlhp import Run, cli
from rlhp.agents.actor_critic import ActorCritic
from rlhp.envs import moving_dot
from rlhp.importers import original as labels
from rlhp.importers import original_weights as weights
from rlhp.reward.model import Architecture
from rlhp.reward.network.ensemble import Ensemble
from rlhp.run import checkpoints
from rlhp.system.errors import UsageError
from tests.commands import MAIN_JOB
from tests.rlhp import reference
from tests.rlhp.fakes import DOT, PONG, architecture, random_frames, random_steps
from tf1compat import tf

PREFERENCES = [(0, 1, (1.0, 0.0)), (1, 2, (0.0, 1.0)), (2, 0, (0.5, 0.5))]


def write_labels(folder, clips):
    """`clips` are three arrays of stacks, [steps, 84, 84, 4]."""
    module = sys.modules["pref_db"] = types.ModuleType("pref_db")
    for name in ("PrefDB", "CompressedDict"):
        setattr(module, name, type(name, (), {"__module__": "pref_db"}))
    database = module.PrefDB()
    database.segments = module.CompressedDict()
    database.segments.store = {
        k: zlib.compress(pickle.dumps(list(clip), 3)) for k, clip in enumerate(clips)
    }
    for name, database.prefs in (("train", PREFERENCES[:2]), ("val", PREFERENCES[2:])):
        (folder / f"{name}.pkl.gz").write_bytes(gzip.compress(pickle.dumps(database, 3)))
    del sys.modules["pref_db"]


@pytest.fixture
def pong_labels(tmp_path):
    images = random_frames(PONG, np.random.default_rng(0), 3, 8)["image"]
    write_labels(tmp_path, [reference.stacks(run[None]) for run in images])
    return images


def write_checkpoint(folder, kind, arrays):
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.Saver({name: tf.Variable(value) for name, value in arrays.items()})
        session.run(tf.global_variables_initializer())
        saver.save(
            session, str(folder / f"{kind}_checkpoints/{kind}.ckpt"), 12, write_meta_graph=False
        )
    return weights.find(folder, kind)


def test_atari_labels_load_with_their_frames_and_export(tmp_path, pong_labels):
    store = labels.open_labels(tmp_path, PONG)
    for label, (left, right, _) in zip(reversed(store.history()), PREFERENCES):
        for clip_id, key in ((label.left, left), (label.right, right)):
            np.testing.assert_equal(store.clip(clip_id).frames["image"], pong_labels[key])
    assert cli.main(["export_prefs", str(tmp_path), str(tmp_path / "out.jsonl")]) == 0
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [row["choice"] for row in rows] == ["left", "right", "equal"]


def test_the_originals_folder_can_be_trained_in(tmp_path, pong_labels, capsys):
    same = [
        "--load_prefs_dir",
        str(tmp_path),
        "--log_dir",
        str(tmp_path),
        "--test_mode",
        "--n_preds",
        "1",
    ]
    assert cli.main(["pretrain_reward_predictor", "MovingDot-v0", *same]) == 2
    assert "image [84, 84, 1]" in capsys.readouterr().err
    assert cli.main(["pretrain_reward_predictor", "Pong-v4", *same]) == 0
    run = Run(tmp_path)
    assert (
        run.summary["labels"] == 3 and run.spec.shows_score and (tmp_path / "train.pkl.gz").exists()
    )


def test_moving_dot_labels_become_positions_and_actions(tmp_path):
    positions, actions = np.array([[30, 180], [34, 180], [34, 176]]), [2, 3, 0]
    stacks = np.zeros((3, 84, 84, 4), np.uint8)
    for stack, position, action in zip(stacks, positions, actions):
        stack[..., -1] = Image.fromarray(moving_dot.draw(position)[..., 0]).resize(
            (84, 84), Image.BILINEAR
        )
        stack[0, 0, -1] = action
    write_labels(tmp_path, [stacks] * 3)
    clip = labels.open_labels(tmp_path, DOT).clip(1)
    assert moving_dot.positions_of(clip.frames["vector"]).tolist() == positions.tolist()
    assert clip.actions.tolist() == actions


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda whole, marker: whole[: len(whole) // 2], "cut short"),
        (lambda whole, marker: b"plain text", "Not a gzipped file"),
        (lambda whole, marker: gzip.compress(b"plain text"), "not a pickle"),
        (lambda whole, marker: gzip.compress(pickle.dumps([1, 2])), "holds a list, not a PrefDB"),
        (
            lambda whole, marker: gzip.compress(pickle.dumps(RunsCode(marker))),
            "mkdir, which labels never do",
        ),
        (lambda whole, marker: gzip.compress(b"\0" * 3 * 2**20), "more than the limit of 2 MiB"),
        (lambda whole, marker: gzip.compress(b"\x80\x03Nr\xff\xff\xff\x7f."), "far more objects"),
    ],
)
def test_other_files_get_a_clear_message_and_run_nothing(
    tmp_path, pong_labels, monkeypatch, damage, message
):
    monkeypatch.setattr(labels, "MAX_FILE_BYTES", 2 * 2**20)
    file = tmp_path / "val.pkl.gz"
    file.write_bytes(damage(file.read_bytes(), str(tmp_path / "ran")))
    with pytest.raises(UsageError, match=f"val.pkl.gz.*{message}"):
        labels.open_labels(tmp_path, PONG)
    assert not (tmp_path / "ran").exists()


def test_a_clip_that_unpacks_too_far_is_refused(tmp_path):
    write_labels(tmp_path, [np.zeros((400, 84, 84, 4), np.uint8)] * 3)
    with pytest.raises(UsageError, match="beyond the limit of 8 MiB"):
        labels.open_labels(tmp_path, PONG)


@pytest.mark.parametrize("batchnorm", [False, True])
def test_predictor_checkpoints_give_the_same_rewards(tmp_path, batchnorm):
    rng, shape = (
        np.random.default_rng(0),
        architecture(PONG, {"sees_result": False}, n_preds=1, batchnorm=batchnorm),
    )
    ensemble = Ensemble(PONG, shape)
    stored = {
        k: v + rng.uniform(0, 0.01, v.shape).astype("f") for k, v in ensemble.weights().items()
    }
    slots = {"pred_0/beta1_power": np.float32(0.5), "pred_0/pred_0/c1/bias/Adam": np.zeros(16, "f")}
    loaded = weights.load(
        write_checkpoint(tmp_path, checkpoints.REWARD, {**stored, **slots}),
        checkpoints.REWARD,
        PONG,
    )
    assert Architecture(**loaded.meta["architecture"]) == shape
    ensemble.load(loaded.arrays)
    steps = random_steps(PONG, rng, 1, 3)
    expected = reference.image_predictor(stored, steps.frames["image"][:, :-1], "pred_0")
    assert ensemble.rewards(steps.transitions()).ravel() == pytest.approx(
        expected, rel=1e-4, abs=1e-4
    )


def test_policy_checkpoints_load_and_misfits_are_refused(tmp_path, capsys):
    ours = ActorCritic(PONG, seed=4).weights()
    stored = {f"model/{k.replace('kernel', 'w').replace('bias', 'b')}": v for k, v in ours.items()}
    prefix = write_checkpoint(tmp_path, checkpoints.POLICY, stored)
    np.testing.assert_equal(weights.load(prefix, checkpoints.POLICY, PONG).group("policy"), ours)
    flags = [
        "--synthetic_prefs",
        "--load_policy_ckpt_dir",
        str(tmp_path),
        "--log_dir",
        str(tmp_path / "new"),
    ]
    assert cli.main([MAIN_JOB, "Breakout-v4", *flags]) == 2
    assert "6 discrete actions), which does not fit Breakout" in capsys.readouterr().err
    (data,) = prefix.parent.glob("*.data-*")
    data.write_bytes(data.read_bytes()[:5000])
    assert cli.main([MAIN_JOB, "Pong-v4", *flags]) == 2
    assert "cut short or damaged" in capsys.readouterr().err


def test_a_network_that_we_lack_is_refused_with_the_way_out(tmp_path):
    prefix = write_checkpoint(
        tmp_path, checkpoints.REWARD, {"pred_0/d1/kernel": np.zeros((3, 64), "f")}
    )
    with pytest.raises(UsageError, match=r"does not have.*--load_prefs_dir"):
        weights.load(prefix, checkpoints.REWARD, DOT)
