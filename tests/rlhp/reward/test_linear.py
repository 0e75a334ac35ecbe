import dataclasses

import numpy as np
import pytest
from scipy import stats

from rlhp.config import RewardSettings
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import RewardLoader, make_trainer
from rlhp.reward.linear import posterior
from tests.rlhp.fakes import LESSON, add_labels, fitted, labelled_store, random_clip, random_steps

ARM = EnvSpec("arm", "other", 2, vector_size=6, continuous=True)
SETTINGS = RewardSettings(reward_model="linear", n_preds=64, n_initial_epochs=40, reward_std=1.0)


def seen(clip):
    return clip.next_frames["vector"]


GOALS = {
    "more": lambda clip: seen(clip)[:, 0].sum(),
    "less of another": lambda clip: -seen(clip)[:, 2].sum(),
    "near a value": lambda clip: -abs(seen(clip)[:, 1] - 0.4).sum(),
    "near another feature": lambda clip: -abs(seen(clip)[:, 1] - seen(clip)[:, 4]).sum(),
    "near the origin": lambda clip: -np.hypot(*seen(clip)[:, 2:4].T).sum(),
    "progress": lambda clip: seen(clip)[-1, 5] - clip.frames["vector"][0, 5],
    "little effort": lambda clip: -np.square(clip.actions).sum(),
}


def correlation(trainer, worth):
    clips = [random_clip(ARM, np.random.default_rng(1000 + seed)) for seed in range(100)]
    return np.corrcoef(trainer.ensemble.clip_returns(clips).mean(0), [*map(worth, clips)])[0, 1]


def turn_round(store, labels):
    for label in labels:
        store.put_label(label.pair_id, "left" if label.choice == "right" else "right", "synthetic")


@pytest.mark.parametrize("goal", GOALS)
def test_a_simple_goal_is_found_from_100_answers_with_a_tenth_wrong(tmp_path, goal):
    store = labelled_store(tmp_path, 100, ARM, worth=GOALS[goal])
    turn_round(store, store.history()[::10])
    trainer = fitted(make_trainer(store, SETTINGS))
    assert correlation(trainer, GOALS[goal]) > 0.85
    assert 0.7 < trainer.metrics()["predictor/validation_accuracy"] < 0.95


@pytest.mark.parametrize("count", [6, 24])  # fewer answers than weights, and more
def test_the_posterior_is_that_of_weighting_draws_from_the_prior(count):
    class Gaussian(posterior.Posterior):
        WIDTHS, MISFIT, FIRST_MISFIT = np.ones(1), 1e-3, 1e-3

    class Fixed(AnswerModel):
        def learn(self, *_):
            pass

    habits = Habits(noise=1.0, tie=0.3, slips=0.1, false_ties=0.05, guesses=0.3)
    said = np.array([[0.85, 0.3, 0.1], [0.05, 0.4, 0.05], [0.1, 0.3, 0.85]])
    rng, size = np.random.default_rng(0), 8
    x = rng.normal(size=(count, size))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    answers = np.digitize(x @ rng.normal(size=size), [-0.3, 0.3])
    draws = rng.normal(size=(60_000, size))
    left, right = (stats.norm.cdf(side * draws @ x.T - 0.3) for side in (1, -1))
    chances = np.einsum("ln,ndl->dl", said[answers], [right, 1 - left - right, left])
    weights = chances.prod(axis=1) / chances.prod(axis=1).sum()
    mean = weights @ draws

    groups = np.array([size]), np.ones(1), np.zeros(1, bool), np.zeros(0, int)
    found = Gaussian(posterior.Evidence(x, answers), [""] * count, Fixed(habits, True), *groups)
    found.improve(60)

    samples = found.samples(4000, rng)
    assert samples.mean(axis=0) == pytest.approx(mean, abs=0.12)
    assert samples.std(axis=0) == pytest.approx(np.sqrt(weights @ (draws - mean) ** 2), abs=0.1)
    without = (weights[:, None] / chances).sum(axis=0)
    assert np.log(found.chances).sum() == pytest.approx(-np.log(without).sum(), rel=0.03)


SHAPED = {
    "a turn": lambda x: x[:, 0] * x[:, 3] - x[:, 1] * x[:, 2],
    "one thing while another holds": lambda x: x[:, 4] * np.sign(x[:, 1] - 0.2),
    "two peaks": lambda x: np.cos(6 * x[:, 2]),
}


@pytest.mark.slow
@pytest.mark.parametrize("goal", SHAPED)
def test_a_goal_that_no_simple_term_names_is_found_from_250_answers(tmp_path, goal):
    def worth(clip):
        return SHAPED[goal](seen(clip)).sum()

    store = labelled_store(tmp_path, 250, ARM, steps=2, worth=worth)
    turn_round(store, store.history()[::10])
    assert correlation(fitted(make_trainer(store, SETTINGS)), worth) > 0.75


def test_each_labellers_habits_are_learned_and_a_careless_one_spoils_nothing(tmp_path):
    store, rng = (
        labelled_store(tmp_path, 240, ARM, worth=GOALS["near a value"]),
        np.random.default_rng(0),
    )
    for label in store.history()[:160]:
        store.remove_label(label.pair_id)
        choice = rng.choice(["left", "right"], p=[0.8, 0.2])
        store.put_label(label.pair_id, str(choice), "careless")
    trainer = fitted(make_trainer(store, SETTINGS))
    careful, careless = (trainer.answers.learned[name] for name in ("synthetic", "careless"))
    assert careful.slips < 0.06 and careless.slips > 0.2 and careless.noise > 5 * careful.noise
    assert abs(careful.lean) < 0.2 and careless.lean > 0.4
    assert correlation(trainer, GOALS["near a value"]) > 0.9


def test_where_lessons_agree_the_earlier_answers_keep_their_weight(tmp_path):
    store = labelled_store(tmp_path, 120, ARM, worth=GOALS["near another feature"])
    turn_round(store, store.history()[::10])
    trainer = fitted(make_trainer(store, SETTINGS), dataclasses.replace(LESSON, focus=115))
    assert correlation(trainer, GOALS["near another feature"]) > 0.9


def test_where_lessons_conflict_the_newer_prevails(tmp_path):
    store = labelled_store(tmp_path, 90, ARM, worth=GOALS["more"])
    trainer = fitted(make_trainer(store, SETTINGS))
    add_labels(store, 60, lambda clip: -GOALS["more"](clip))
    fitted(trainer, dataclasses.replace(LESSON, focus=91), step=1)
    assert correlation(trainer, GOALS["more"]) < -0.5


def test_answers_that_are_coin_tosses_are_not_reported_as_predicted_even_if_repeated(tmp_path):
    rng = np.random.default_rng(0)
    store = labelled_store(tmp_path, 100, ARM, worth=lambda clip: rng.random())
    for label in store.history() * 2:
        pair = store.add_pair(label.right, label.left, label.pair_id)
        store.put_label(pair.pair_id, "left" if label.choice == "right" else "right", "synthetic")
    right, judged = fitted(make_trainer(store, SETTINGS)).held_out_score()
    assert judged == 300 and right / judged < 0.68


def ending_store(folder, worth):
    """Of each pair, one clip may terminate early."""
    store, rng = LabelStore.create(folder, ARM, 10, durable=False), np.random.default_rng(0)
    for _ in range(80):
        clips = []
        for steps in rng.permutation([10, rng.integers(1, 11)]):
            whole = random_steps(ARM, rng, 1, steps)
            ends = (np.arange(steps) == steps - 1)[None] & (steps < 10)
            final = {"vector": whole.frames["vector"][:, 1:][ends]}
            ended = dataclasses.replace(whole, terminated=ends, final=final)
            clips.append(Clip(ended))
        choice = ["right", "equal", "left"][1 + int(np.sign(worth(clips[0]) - worth(clips[1])))]
        store.put_label(store.add_pair(*store.add_clips(clips)).pair_id, choice, "synthetic")
    return store


def worths_of_going_on_and_of_endings(folder, worth):
    reward = RewardLoader(ARM)(
        fitted(make_trainer(ending_store(folder, worth), SETTINGS)).version()
    )
    steps = random_steps(ARM, np.random.default_rng(1), 1, 200).transitions()
    going_on, ending = reward(steps)[0], reward(steps._replace(terminated=~steps.terminated))[0]
    return going_on, ending - going_on, steps.next_observations["vector"][0, :, 0, 0]


@pytest.mark.parametrize("sign", [1, -1])
def test_what_going_on_is_worth_is_learned(tmp_path, sign):
    going_on, ending, _ = worths_of_going_on_and_of_endings(tmp_path, lambda clip: sign * len(clip))
    assert (sign * going_on > 0.2).all() and (sign * ending).mean() < 1


def test_one_task_can_have_good_endings_and_bad_ones(tmp_path):
    _, ending, place = worths_of_going_on_and_of_endings(
        tmp_path, lambda clip: clip.terminated[-1] * np.sign(seen(clip)[-1, 0])
    )
    assert (ending[place > 0.4] > 0).all() and (ending[place < -0.4] < 0).all()


def test_a_task_that_never_terminates_has_a_centred_reward_that_is_small_while_in_doubt(tmp_path):
    def rewards(count):
        store = labelled_store(tmp_path / str(count), count, ARM, worth=GOALS["more"])
        reward = RewardLoader(ARM)(fitted(make_trainer(store, SETTINGS)).version())
        return reward(random_steps(ARM, np.random.default_rng(1), 1, 2000).transitions())

    sure, unsure = rewards(100), rewards(4)
    assert (sure.mean(), sure.std()) == pytest.approx((0, 1), abs=0.1) and unsure.std() < 0.5


def test_the_units_of_a_feature_do_not_matter(tmp_path):
    store, scaled = labelled_store(tmp_path / "a", 40, ARM), labelled_store(tmp_path / "b", 0, ARM)
    for label in reversed(store.history()):
        steps = [store.clip(clip_id).trajectory for clip_id in (label.left, label.right)]
        larger = [
            dataclasses.replace(x, frames={"vector": 1024 * x.frames["vector"]}) for x in steps
        ]
        clips = [Clip(x) for x in larger]
        scaled.put_label(
            scaled.add_pair(*scaled.add_clips(clips)).pair_id, label.choice, "synthetic"
        )
    one, other = (
        fitted(make_trainer(x, SETTINGS)).margins(x.history()).seen for x in (store, scaled)
    )
    assert one == pytest.approx(other, rel=0.01, abs=0.01)


def test_a_loaded_reward_keeps_what_it_knew_and_learns_from_new_labels(tmp_path):
    def both(clip):
        return GOALS["more"](clip) + seen(clip)[:, 3].sum()

    first = fitted(make_trainer(labelled_store(tmp_path / "a", 80, ARM, worth=both), SETTINGS))
    saved = Bundle.from_bytes(first.checkpoint().to_bytes())
    saved.meta["revision"] = 0
    store = labelled_store(tmp_path / "b", 3, ARM, worth=both)
    assert correlation(fitted(make_trainer(store, SETTINGS)), both) < 0.8
    loaded = fitted(make_trainer(store, SETTINGS, saved))
    resumed = make_trainer(add_labels(store, 2, both), SETTINGS, loaded.checkpoint())
    assert correlation(fitted(resumed), both) > 0.9
    add_labels(store, 300, GOALS["little effort"])
    assert correlation(fitted(resumed), GOALS["little effort"]) > 0.8


@pytest.mark.parametrize("model", ["linear", pytest.param("network", marks=pytest.mark.slow)])
def test_earlier_labels_are_set_aside_only_when_the_user_says_so(tmp_path, model):
    network = {"n_preds": 1, "dropout": 0.0, "reward_predictor_learning_rate": 3e-3}
    settings = SETTINGS if model == "linear" else RewardSettings(**network)
    store = labelled_store(tmp_path, 60, ARM, worth=GOALS["more"])
    trainer = fitted(make_trainer(store, settings), dataclasses.replace(LESSON, pairs=1600))
    store.turn_to(None)
    add_labels(store, 60, GOALS["less of another"])
    lesson = dataclasses.replace(LESSON, focus=61, pairs=3200)
    trainer = fitted(make_trainer(store, settings, trainer.checkpoint()), lesson)
    alone = correlation(trainer, GOALS["more"])
    assert alone < 0.2 and correlation(trainer, GOALS["less of another"]) > 0.6
    store.join_goals()
    fitted(trainer, dataclasses.replace(LESSON, pairs=4800), step=1)
    assert correlation(trainer, GOALS["more"]) > alone + 0.2
