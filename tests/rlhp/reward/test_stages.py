"""An order in time is found from answers about a random walk."""

import numpy as np
import pytest

from rlhp.core.memory import Memory
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import make_trainer
from rlhp.reward.linear import factors, products
from tests.rlhp.fakes import fitted
from tests.rlhp.reward.test_linear import SETTINGS

DIAL = EnvSpec("dial", "other", 1, vector_size=1, continuous=True)
GOALS = {
    "to and fro": lambda heading, move, turns: heading * move,
    "each turn": lambda heading, move, turns: turns,
}


def walk(rng, reward, steps=60):
    """It should head up until it passes 0.58, and then down until it passes -0.42, and so on."""
    places, heading, rewards = [rng.uniform(-0.3, 0.4)], 1, []
    actions = np.repeat(rng.uniform(-1, 1, (steps // 3, 1)), 3, 0).astype(np.float32)
    for (action,) in actions:
        places.append(np.clip(places[-1] + 0.3 * action, -1, 1))
        turns = places[-1] > 0.58 if heading > 0 else places[-1] < -0.42
        rewards.append(reward(heading, places[-1] - places[-2], turns))
        heading *= 1 - 2 * turns
    return Trajectory.of_episode(
        {"vector": np.float32(places)[:, None]}, actions, rewards, False, True
    )


def taught(tmp_path, goal):
    """A trainer that has 200 answers, a tenth of them wrong, and clips that it has not seen."""
    rng = np.random.default_rng(0)
    spec = Memory.added_to(DIAL, walk(rng, GOALS[goal], 900))
    episodes = [Memory(spec).through(walk(rng, GOALS[goal])) for _ in range(100)]
    clips = [Clip(x).part(start, 12) for x in episodes for start in range(0, 60, 12)]
    store = LabelStore.create(tmp_path, spec, 12, durable=False)
    for number, places in enumerate(rng.permutation(400).reshape(-1, 2)):
        pair = [clips[at] for at in places]
        side = np.sign(pair[0].rewards.sum() - pair[1].rewards.sum()) * (1 if number % 10 else -1)
        choice = ["right", "equal", "left"][1 + int(side)]
        store.put_label(store.add_pair(*store.add_clips(pair)).pair_id, choice, "synthetic")
    return fitted(make_trainer(store, SETTINGS)), clips[400:]


@pytest.mark.slow
@pytest.mark.parametrize("goal", GOALS)
def test_a_goal_with_two_stages_is_found_from_200_answers(tmp_path, goal):
    trainer, clips = taught(tmp_path, goal)
    returns = trainer.ensemble.clip_returns(clips).mean(axis=0)
    assert np.corrcoef(returns, [x.rewards.sum() for x in clips])[0, 1] > 0.8
    assert trainer.ensemble.recalled[0].other >= 0 and not trainer.may_settle


@pytest.mark.parametrize("shape", [factors.RISE, factors.SURFACE_RISE])
def test_a_rise_cannot_be_earned_by_going_in_circles(shape):
    places = np.random.default_rng(0).uniform(-1, 1, (50, 2))
    inputs = np.hstack([places, places - np.roll(places, 1, axis=0)]).astype(np.float32)
    known = factors.Factors(inputs, np.repeat(["features", "changes"], 2), np.zeros(0, int))
    terms = products.terms(products.laid_out([(factors.Factor(0, shape),)], known), inputs)
    assert terms.sum(axis=0) == pytest.approx(0, abs=1e-4) and terms.std(axis=0).min() > 0


@pytest.mark.slow
def test_a_mark_that_is_a_little_off_moves_to_where_the_answers_put_it(tmp_path):
    trainer, _ = taught(tmp_path, "to and fro")
    labels, memory, rng = (
        trainer.store.window(200),
        trainer.ensemble.memory,
        np.random.default_rng(0),
    )
    marks = memory.sections["marks"][1:]
    first = trainer._search(labels, rng)._factors.first_mark - memory.sections["marks"][0]

    def mark_at(place):
        return int(marks[np.argmin([abs(memory.mark(x)[0] - memory.scaled(place)) for x in marks])])

    stage = factors.Factor(first + mark_at(0.58), factors.EITHER, first + mark_at(-0.17))
    fit = trainer._fitted(
        trainer._basis, labels, {(factors.Factor(1, factors.LINE), stage): 1.0}, rng
    )
    assert sorted(fit.weights["recalled"][0]) == pytest.approx(
        [mark_at(-0.42), mark_at(0.58)], abs=1
    )
