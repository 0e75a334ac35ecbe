import contextlib

import numpy as np
import pytest

from rlhp import envs
from rlhp.envs import workers
from rlhp.envs.atari import emulator
from rlhp.envs.player import Player
from rlhp.envs.practice import setbacks_in
from rlhp.training.actor import Actor
from rlhp.training.messages import Order, Start, Train
from tests.rlhp.fakes import config_for
from tf1compat import Device

PONG = "PongNoFrameskip-v4"


def stand_still(seen):
    return np.zeros(len(seen["image"]), int)


def pong(copies):
    return contextlib.closing(envs.make(envs.describe(PONG), copies, 0, practice_steps=64))


def practised(player, rollouts, free, reports=np.inf):
    """Rollouts of 32 steps, of which the first few report their lost points."""
    played = [player.play(stand_still, 32)[0]]
    for number in range(rollouts):
        player.practise(setbacks_in(played[-1].rewards, 0.1) * (number < reports), np.array(free))
        played.append(player.play(stand_still, 32)[0])
    return type(played[0]).in_turn(played)


def test_a_setback_is_the_worst_reward_far_below_zero_counted_from_the_end():
    rewards = np.array([[0, 0, 0, -1], [-1, 0, -0.5, 0], [-0.2, -0.2, 1, 0]])
    assert setbacks_in(rewards, 0.1).tolist() == [1, 4, 0]


@pytest.mark.parametrize("name, steps", [(PONG, 40), ("EnduroNoFrameskip-v4", 720)])
def test_another_copy_goes_on_from_a_saved_game_as_the_game_itself_does(name, steps):
    game, other = emulator.AtariGame(name, 0), emulator.AtariGame(name, 1)
    game.reset(), other.reset()
    actions = np.random.default_rng(0).integers(4, size=steps + 40)
    for action in actions[:steps]:
        game.step(action)
    other.restore(game.save())
    for action in actions[steps:]:
        first, second = game.step(action), other.step(action)
        assert first[1:] == second[1:]
        np.testing.assert_array_equal(first.frame["image"], second.frame["image"])


def test_a_try_starts_12_to_40_steps_before_a_point_that_the_neighbour_lost():
    with pong(2) as env:
        played = practised(Player([env]), 12, [True, True])
    starts = np.flatnonzero(played.truncated[1])
    assert not played.truncated[0].any() and len(starts) > 4 and set(np.diff(starts)) == {64}
    game, copy = played.frames["image"][:, played.stack :]
    losses = np.flatnonzero(played.rewards[0] < 0)
    for start in starts[:-1]:
        # Both stand still, so the copy repeats the game, frame by frame, up to the lost point.
        leads = [
            lead
            for loss in losses[losses < start]
            for lead in range(12, 41)
            if np.array_equal(copy[start : start + lead], game[loss - lead : loss])
            and played.rewards[1, start + lead] < 0
        ]
        assert leads


def test_a_copy_that_is_not_free_plays_on():
    with pong(4) as env:
        played = practised(Player([env]), 4, [True, False, True, True])
    assert played.truncated.any(axis=1).tolist() == [False, False, False, True]


def test_one_setback_is_not_retried_for_ever():
    with pong(2) as env:
        played = practised(Player([env]), 38, [True, True], reports=2)
    tries = np.flatnonzero(played.truncated[1])
    assert played.rewards[0, :64].sum() == -1 and 14 <= len(tries) <= 16


def test_practice_is_the_same_on_any_number_of_cores(monkeypatch):
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(workers, "usable_cores", lambda cores=cores: cores)
        with pong(5) as env:
            results.append(practised(Player([env]), 5, [True] * 5).frames["image"])
            assert env.plays_whole().tolist() == [True, False, True, False, True]
    np.testing.assert_array_equal(*results)


def test_the_actor_practises_but_no_clip_shows_a_jump(monkeypatch):
    spec, jumps = envs.describe(PONG).with_frames(42, 3), []
    config = config_for(spec, mode="train_policy_with_original_rewards", n_envs=2, ppo_epochs=1)
    actor = Actor(Start(config, spec, [0]), 0, Device.parse("cpu"), lambda: None)
    monkeypatch.setattr(actor, "_observe", lambda steps: jumps.append(steps.truncated[:, 0].sum()))
    try:
        clips = actor.handle(Order(0, Train([0.0] * 30, 64, clips=25))).clips
    finally:
        actor.close()
    # Each copy's first episode is cut too.
    assert sum(jumps) > 5 and len(clips) > 20
    assert sum(clip.trajectory.truncated.any() for clip in clips) <= 2


@pytest.mark.parametrize(
    "game, practises",
    [("ALE/Pong-v5", True), ("BreakoutNoFrameskip-v4", False), ("EnduroNoFrameskip-v4", False)],
)
def test_only_pong_practises_unasked(game, practises):
    assert bool(config_for(envs.describe(game)).practice_steps) == practises
