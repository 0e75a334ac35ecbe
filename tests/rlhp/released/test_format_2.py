"""Runs of commit 392e395, against what that commit read from them: see make_format_2.py."""

import numpy as np
import pytest

import rlhp
from rlhp.feedback.showing import playback
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import sheets
from rlhp.run import checkpoints
from tests.rlhp.envs.samples import gym
from tests.rlhp.fakes import contents
from tests.rlhp.released.test_format_1 import labels_of

ARCHIVE = "format_2.tar.xz"
CURRENT = gym.__name__ == "gymnasium"
SIMULATED, RECORDED = ("pendulum", "cart_pole", "dot", "pong"), ("videos", "arrays")
same_simulators = pytest.mark.skipif(not CURRENT, reason="old gym simulates otherwise")


def steps_of(clip, stack):
    starts = range(len(clip.actions))
    seen = {k: np.stack([v[t : t + stack] for t in starts]) for k, v in clip.frames.items()}
    return seen, clip.actions, clip.next_frames


@pytest.mark.parametrize("name", SIMULATED + RECORDED)
def test_it_opens_with_the_same_labels_clips_and_rewards_and_is_left_as_it_is(old, name):
    run, expected = old(name)
    before, labels = contents(run.folder), list(run.preferences())
    clips = [label.left for label in labels[:3]]
    assert labels_of(run) == expected["labels"]
    assert [clip.actions.tolist() for clip in clips] == expected["actions"]
    sums = [{k: v.sum(dtype=float) for k, v in clip.frames.items()} for clip in clips]
    assert sums == expected["frame_sums"]
    rewards = [run.reward(*steps_of(clip, run.spec.stack)) for clip in clips]
    np.testing.assert_allclose(np.hstack(rewards), np.hstack(expected["rewards"]), atol=2e-4)
    if name in RECORDED:
        places = [[x.left.episode, x.left.start, x.right.episode] for x in labels]
        assert places == expected["places"]
    assert contents(run.folder) == before


@same_simulators
@pytest.mark.parametrize("name", SIMULATED)
def test_its_policy_has_the_same_score(old, name):
    run, expected = old(name)
    score = run.evaluate(episodes=expected["episodes"], seed=1)["mean_return"]
    assert score == pytest.approx(expected["mean_return"], rel=1e-3)


@same_simulators
@pytest.mark.parametrize("name", ["pendulum", "cart_pole", "pong"])
def test_its_agent_and_wrapped_reward_behave_as_they_did(old, name):
    run, expected = old(name)
    atari = {"id": f"ale_py:{run.spec.name}", "frameskip": 4}
    env = run.wrap(gym.make(**atari) if name == "pong" else gym.make(run.spec.name))
    agent, (observation, _) = run.policy(env), env.reset(seed=0)
    for action, reward in expected["steps"]:
        chosen = agent.act(observation, deterministic=True)
        observation, got, *_ = env.step(chosen)
        assert chosen == pytest.approx(action, abs=1e-4) and got == pytest.approx(reward, abs=2e-4)


@pytest.mark.parametrize("name", ["pendulum", "cart_pole", "arrays"])
def test_its_exported_reward_is_the_one_that_it_had(old, name, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    run, expected = old(name)
    files = run.export(tmp_path / "onnx")
    assert len(files) == (1 if name in RECORDED else 2)
    seen, actions, results = steps_of(next(run.preferences()).left, 1)
    own = 2 * actions if name == "pendulum" else actions  # its torque runs from -2 to 2
    fed = {"observation": seen["vector"][:, 0], "next_observation": results["vector"]}
    (members,) = onnxruntime.InferenceSession(str(files[0])).run(
        ["members"], {**fed, "action": own}
    )
    np.testing.assert_allclose(members.T, expected["rewards"][0], atol=2e-4)


@pytest.mark.parametrize("name", ["dot", "pong", *["pendulum", "cart_pole"] * CURRENT])
def test_it_resumes_with_its_labels_and_trains_on(old, name):
    run, expected = old(name)
    stopped = run.summary
    assert (stopped["status"] == "interrupted") == (name == "pendulum")
    longer = {"million_timesteps": 1.3e-6 * stopped["steps"]}

    run = run.resume(**({} if name == "pendulum" else longer))

    assert run.summary["status"] == "finished" and run.summary["steps"] > stopped["steps"]
    assert checkpoints.load(run.folder, checkpoints.POLICY).meta["step"] == run.summary["steps"]
    assert labels_of(run)[: len(expected["labels"])] == expected["labels"]
    assert run.summary["labels"] == (20 if name == "pendulum" else 16)


@pytest.mark.parametrize("name", RECORDED)
def test_recordings_are_fitted_again_with_all_their_labels(old, name, tmp_path):
    run, expected = old(name)
    assert run.export_prefs(tmp_path / "labels.csv") == len(expected["labels"]) == 21
    assert run.import_prefs(tmp_path / "labels.csv")["known"] == 21
    places = {"load_prefs_dir": run.folder, "log_dir": run.folder}
    clip = next(iter(run.preferences())).left
    before = run.reward(*steps_of(clip, run.spec.stack)).mean(0)
    run = rlhp.train(mode="pretrain_reward_predictor", test_mode=True, **places)
    assert run.summary["status"] == "finished" and labels_of(run) == expected["labels"]
    after = checkpoints.load(run.folder, checkpoints.REWARD)
    with LabelStore(run.folder, read_only=True) as store:
        assert after.meta["revision"] == store.revision and after.meta["batches"]
        assert run.summary["labels"] == store.n_labels == len({x.pair_id for x in store.window(99)})
    assert np.abs(run.reward(*steps_of(clip, run.spec.stack)).mean(0) - before).max() > 1e-3


def test_people_see_its_videos_before_and_after_its_store_is_migrated(old):
    run, _ = old("videos")
    for read_only in (True, False):
        with LabelStore(run.folder, read_only) as store:
            sheet = playback.sheet_of(store, store.episodes()["e3"][0])
        widths = (sheets.decode(sheet, 13)[:, 20, :, 0] > 200).sum(axis=1)
        assert widths.tolist() == [1 + 2 * step for step in range(13)]


@same_simulators
def test_sacs_actor_stays_as_it_was_until_its_new_critics_have_caught_up(old):
    run, _ = old("pendulum")
    before = checkpoints.load(run.folder, checkpoints.POLICY).group("policy")
    after = checkpoints.load(run.resume(updates_per_step=0.1).folder, checkpoints.POLICY).group(
        "policy"
    )
    np.testing.assert_equal(after["actor/out/kernel"], before["actor/out/kernel"])
    assert "q1/out/bias" not in before and after["q1/out/bias"].any()
