"""The part of the reward for images that counts events, on frames whose events are known."""

import numpy as np
import pytest
from scipy import ndimage

import rlhp
from rlhp.config import RewardSettings
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.nn.spots import SPOTS, Spots
from rlhp.reward.kinds import make_trainer
from tests.rlhp.envs import samples
from tests.rlhp.fakes import fitted

SPEC, STEPS = EnvSpec("camera", "other", 2, (32, 32, 3), stack=2), 8
SETTINGS = RewardSettings(reward_model="objects", n_preds=32, n_initial_epochs=20)


@pytest.mark.parametrize("side, channels, stack", [(42, 3, 3), (84, 1, 4), (42, 6, 1)])
def test_a_spot_is_where_the_image_changes_and_has_the_colours_around_it(side, channels, stack):
    rng, cell = np.random.default_rng(0), side // 42
    still = rng.integers(100, size=(42, 42, channels), dtype=np.uint8)
    frames = np.array([still] * (stack + 2))
    frames[-1, 9:12, 29:32] += rng.integers(50, 150, channels, np.uint8)
    images = frames.repeat(cell, 1).repeat(cell, 2)
    before, after = (np.array([[images[at : at + stack] for at in x]]) for x in ((0, 1), (1, 2)))
    spots = Spots(EnvSpec("camera", "other", 2, (side, side, channels), stack=stack))
    quiet, (spot, *others) = spots(before, after).reshape(2, SPOTS, -1)
    assert not quiet[:, -3].any() and not np.array(others)[:, -3].any()
    assert (spot[-2:] + 1) * 21 == pytest.approx([10.5, 30.5], abs=1e-3)
    was, now = ndimage.gaussian_filter(frames[-2:].astype(float), (0, 2, 2, 0))[:, 10, 30]
    change, look = spot[-3 - 2 * channels : -3].reshape(2, channels)
    assert change == pytest.approx(now - was, 0.02) and 2 * look == pytest.approx(now, 0.02)


@pytest.mark.parametrize("down, right", [(2, 0), (-2, 0), (0, 2), (0, -2)])
def test_a_spot_tells_which_way_a_thing_moves_whatever_its_colour(down, right):
    spots, motions = Spots(EnvSpec("camera", "other", 2, (42, 42, 3), stack=3)), []
    for colour in ([220, 100, 100], [100, 100, 220], [60, 60, 60]):
        frames = np.full((4, 42, 42, 3), 100, np.uint8)
        for at, frame in enumerate(frames):
            frame[20 + at * down, 20 + at * right] = colour
        motions.append(spots(frames[None, None, :3], frames[None, None, 1:])[0, :6])
    assert np.ptp(motions, axis=0).max() < 1e-4
    (_, *earlier), (_, *later) = motions[0].reshape(2, 3)
    way = np.subtract(later, earlier)
    assert way / np.abs(way).max() == pytest.approx([down / 2, right / 2], abs=1e-3)


def filmed(seed):
    env = samples.Sparks()
    images, rewards = [env.reset(seed)[0]] * 2, []
    for image, reward, *_ in map(env.step, [0] * STEPS):
        images.append(image), rewards.append(reward)
    frames, actions = (
        {"image": np.array(images)},
        np.random.default_rng(seed).integers(2, size=STEPS),
    )
    return Clip(Trajectory.of_episode(frames, actions, np.float32(rewards), False, False))


def labelled(folder, count, lead):
    store = LabelStore.create(folder, SPEC, STEPS, durable=False)
    for at in range(count):
        clips = filmed(2 * at), filmed(2 * at + 1)
        choice = ("equal", "left", "right")[int(np.sign(lead(*clips)))]
        store.put_label(store.add_pair(*store.add_clips(clips)).pair_id, choice, "synthetic")
    return store


def test_answers_about_whole_clips_teach_which_steps_earn_and_which_cost(tmp_path):
    store = labelled(tmp_path, 150, lambda left, right: sum(left.rewards - right.rewards))
    trainer, clips = fitted(make_trainer(store, SETTINGS)), [*map(filmed, range(1000, 1060))]
    assert trainer.ensemble.has_events and not trainer.ensemble.objects.count
    ours = trainer.ensemble.clip_rewards(clips)
    true = np.concatenate([clip.rewards for clip in clips])
    assert np.corrcoef(ours.mean(axis=0), true)[0, 1] > 0.75

    resumed = make_trainer(store, SETTINGS, trainer.checkpoint())
    assert np.array_equal(resumed.ensemble.clip_rewards(clips), ours)
    for label in store.history()[30:]:
        store.remove_label(label.pair_id)
    assert not fitted(resumed).ensemble.has_events  # so few could not bear them out


@pytest.mark.parametrize("cost", [0, 1])
def test_a_choice_is_worth_exactly_nothing_unless_the_answers_plainly_care(tmp_path, cost):
    def lead(left, right):
        return sum(left.rewards - right.rewards - cost * (left.actions - right.actions))

    ensemble = fitted(make_trainer(labelled(tmp_path, 100, lead), SETTINGS)).ensemble
    steps = filmed(1000).trajectory.transitions()
    idle, busy = (ensemble.rewards(steps._replace(actions=0 * steps.actions + x)) for x in (0, 1))
    assert (idle > busy).all() if cost else (idle == busy).all()


@pytest.mark.parametrize("seed", [0, 1])
def test_tossed_coins_find_no_events(tmp_path, seed):
    rng = np.random.default_rng(seed)
    store = labelled(tmp_path, 60, lambda *_: rng.normal())
    assert not fitted(make_trainer(store, SETTINGS)).ensemble.has_events


@pytest.mark.slow
def test_a_run_on_events_is_exported(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    how = {"million_timesteps": 5e-4, "n_prefs": 100, "n_initial_prefs": 100, "frame_size": 32}
    how.update(teacher="perfect", pair_selection="uniform", log_dir=tmp_path / "run")
    run, env = rlhp.train(f"{samples.__name__}:Sparks", **how), samples.Sparks()
    stories = [[(env.reset(x)[0], 0)] + [env.step(0)[:2] for _ in "123"] for x in range(200)]
    frames = np.array([[frame for frame, _ in story] for story in stories])
    seen, actions, results = frames[:, :-1], np.zeros(200, np.int64), frames[:, -1]
    ours = run.reward(seen, actions, results).mean(axis=0)
    assert np.corrcoef(ours, [story[-1][1] for story in stories])[0, 1] > 0.7

    reward = onnxruntime.InferenceSession(str(run.export(tmp_path)[0]))
    fed = {"observation": seen, "action": actions, "next_observation": results}
    assert np.quantile(np.abs(reward.run(["reward"], fed)[0] - ours), 0.95) < 0.01
