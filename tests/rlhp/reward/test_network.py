import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.reward.kinds import RewardLoader
from rlhp.reward.network.ensemble import Ensemble
from rlhp.reward.network.holdout import Split
from rlhp.reward.network.loss import TrainableEnsemble
from rlhp.reward.network.trainer import NetworkTrainer
from rlhp.reward.scale import Scale, TrueRewardScale
from tests.rlhp import reference
from tests.rlhp.fakes import (
    DOT,
    LESSON,
    PONG,
    SMALL_PONG,
    add_labels,
    architecture,
    batch_of,
    fitted,
    labelled_store,
    random_clip,
    random_steps,
    reward_settings,
)


def trainable(spec, **given):
    return TrainableEnsemble(spec, architecture(spec, **given), reward_settings(**given))


@pytest.fixture
def recipe(monkeypatch):
    usual = NetworkTrainer.FOR_VECTORS
    return lambda **new: monkeypatch.setattr(NetworkTrainer, "FOR_VECTORS", usual._replace(**new))


def test_the_loss_is_bradley_terry_with_rater_error_ties_and_the_l2_penalty():
    rng, mu, l2 = np.random.default_rng(0), np.array([1, 0, 0.5]), np.array([0, 0.01, 0.02])
    ensemble = trainable(DOT)
    weights = {k: v * (30 if "d2" in k else 1) for k, v in ensemble.weights().items()}
    ensemble.load(weights)
    clips = [random_clip(DOT, rng) for _ in range(6)]
    rewards = ensemble.clip_rewards(clips).astype(float)
    left, right = np.split(np.exp(rewards.reshape(3, 6, 5).sum(axis=2)), 2, axis=1)
    p = 0.9 * left / (left + right) + 0.05
    expected = -(mu * np.log(p) + (1 - mu) * np.log(1 - p)).mean(axis=1)
    squares = [
        sum((weights[f"pred_{m}/{n}/kernel"] ** 2).sum() for n in ("d0", "d1", "d2", "ending"))
        for m in range(3)
    ]
    penalties = l2 * np.array(squares) / 2
    batches = [batch_of(ensemble, clips, ["left", "right", "equal"])] * 3
    assert (
        ensemble.judge(batches)[0] == pytest.approx(expected, rel=1e-4) and len(set(expected)) == 3
    )
    assert ensemble.train(batches, l2) == pytest.approx(expected + penalties, rel=1e-4)


@pytest.mark.parametrize("batchnorm", [False, True])
def test_image_predictors_match_numpy_after_a_training_step(batchnorm):
    rng = np.random.default_rng(0)
    ensemble = trainable(PONG, n_preds=2, batchnorm=batchnorm, center_frames=not batchnorm)
    clips = [random_clip(PONG, rng, 2) for _ in range(2)]
    ensemble.train([batch_of(ensemble, clips, ["left"])] * 2, np.zeros(2))
    weights = ensemble.weights()
    assert not batchnorm or weights["pred_0/c1_batchnorm/moving_mean"].any()
    after, actions = clips[0].trajectory.frames["image"][:, 1:], np.eye(6)[clips[0].actions]
    for member, rewards in enumerate(ensemble.clip_rewards(clips[:1])):
        expected = reference.image_predictor(
            weights, after, f"pred_{member}", not batchnorm, actions
        )
        assert rewards == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "worth",
    [lambda clip: clip.actions.sum(), lambda clip: clip.next_frames["image"][0, 2:4, 2:4].mean()],
    ids=["the action", "its result"],
)
def test_image_predictors_learn_what_only_a_step_and_its_result_show(tmp_path, worth):
    spec = dataclasses.replace(PONG.with_frames(8, 2), n_actions=2)
    store = labelled_store(tmp_path, 400, spec, 1, worth)
    settings = reward_settings(n_preds=1, reward_predictor_learning_rate=2e-3)
    trainer = NetworkTrainer(store, settings)
    for _ in range(150):
        trainer.train_batch()
    clips = [random_clip(spec, np.random.default_rng(seed), 1) for seed in range(1, 200)]
    assert np.corrcoef(trainer.ensemble.clip_returns(clips)[0], [*map(worth, clips)])[0, 1] > 0.4


@pytest.mark.parametrize("torso", ["paper", "small"])
def test_small_frames_and_a_lone_image(torso):
    ensemble = Ensemble(SMALL_PONG, architecture(SMALL_PONG, {"reward_torso": torso}, n_preds=2))
    steps = random_steps(SMALL_PONG, np.random.default_rng(0), 3, 1)
    alone, together = (ensemble.rewards(some.transitions()) for some in (steps.cut(0, 0, 1), steps))
    assert alone.shape == (2, 1, 1) and alone == pytest.approx(together[:, :1], abs=1e-5)


def test_each_member_holds_out_its_own_share(tmp_path):
    (label,) = labelled_store(tmp_path, 1).history()
    labels = [label._replace(first=number) for number in range(4000)]
    held_out = Split(0, 3).counts(labels) == 0
    assert held_out.mean(axis=1) == pytest.approx([1 / np.e] * 3, abs=0.03)
    assert held_out.all(axis=0).mean() == pytest.approx(np.e**-3, abs=0.02)
    held_out = Split(0, 3, 0.1).counts(labels) == 0
    assert (
        held_out.mean(axis=1) == pytest.approx([0.1] * 3, abs=0.02)
        and held_out.sum(axis=0).max() == 1
    )


def test_held_out_labels_and_their_repeats_stay_out_of_training(tmp_path, recipe):
    """Turning every held-out answer round must leave the weights exactly as they were."""
    recipe(held_out_share=None)
    store, settings, states = (
        labelled_store(tmp_path, 40),
        reward_settings(n_preds=1),
        [],
    )
    originals = store.history()
    for label in originals:
        repeat = store.add_pair(label.right, label.left, label.pair_id)
        store.put_label(repeat.pair_id, "right" if label.choice == "left" else "left", "synthetic")
    unseen = {x.left for x, count in zip(originals, Split(0, 1).counts(originals)[0]) if not count}
    assert 8 < len(unseen) < 22
    for _ in range(2):
        trainer = NetworkTrainer(store, settings)
        for _ in range(30):
            trainer.train_batch()
        states.append((trainer.ensemble.weights(), trainer.held_out_score()))
        for label in store.history():
            if {label.left, label.right} & unseen:
                store.put_label(
                    label.pair_id, "right" if label.choice == "left" else "left", "synthetic"
                )
    np.testing.assert_equal(states[0][0], states[1][0])
    assert states[0][1][0] + states[1][1][0] == states[0][1][1] == 2 * len(unseen)


def test_l2_moves_only_outside_the_band():
    l2 = NetworkTrainer.adapted_l2(np.full(3, 1e-4), np.array([1.0, 1.3, 2.0]), 1.001**10)
    assert l2 == pytest.approx([1e-4 / 1.001**10, 1e-4, 1e-4 * 1.001**10])


@pytest.mark.slow
def test_l2_brings_the_losses_into_the_band_and_dropout_is_in_neither(tmp_path, recipe):
    """Many answers are wrong, and can only be memorised."""
    rng = np.random.default_rng(0)
    store = labelled_store(
        tmp_path, 120, worth=lambda clip: clip.rewards.sum() + rng.normal(0, 0.8)
    )
    recipe(l2=0.01, l2_rate=0.003, held_out_share=None)
    settings = reward_settings(n_preds=1, dropout=0.2, batch_pairs=64)
    trainer = NetworkTrainer(store, settings)
    batches = [batch_of(trainer.ensemble, [store.clip(1), store.clip(2)], ["left"])]
    assert len({trainer.ensemble.judge(batches)[0][0] for _ in range(5)}) == 1
    ratios = []
    for _ in range(2000):
        trainer.train_batch()
        ratios.append(
            trainer.metrics()["predictor/validation_loss"] / trainer.metrics()["predictor/loss"]
        )
    assert max(ratios) > 2 and 1.1 <= np.mean(ratios[-500:]) <= 1.5


@pytest.mark.slow
def test_training_learns_the_labels_and_follows_when_they_change(tmp_path):
    store = labelled_store(tmp_path, 150)
    trainer = NetworkTrainer(store, reward_settings(reward_predictor_learning_rate=3e-3))
    clips = [random_clip(DOT, np.random.default_rng(seed)) for seed in range(100, 200)]

    def correlation():
        for _ in range(300):
            trainer.train_batch()
        predicted = trainer.ensemble.clip_returns(clips).mean(axis=0)
        return np.corrcoef(predicted, [clip.rewards.sum() for clip in clips])[0, 1]

    assert correlation() > 0.85
    assert 0.7 < trainer.metrics()["predictor/validation_accuracy"] <= 1
    for label in store.history():
        store.put_label(label.pair_id, "left" if label.choice == "right" else "right", "synthetic")
    assert correlation() < -0.7


@given(st.floats(0.01, 100), st.floats(-100, 100))
def test_a_members_scale_and_offset_do_not_matter(scale, offset):
    raw = np.random.default_rng(0).normal(size=(3, 200))
    moved = raw * np.array([scale, 1, 1])[:, None] + offset
    rewards, same = (Scale.measured(x, 0.05, True)(x).mean(axis=0) for x in (raw, moved))
    assert same == pytest.approx(rewards, abs=1e-4)
    assert (rewards.mean(), rewards.std()) == pytest.approx((0, 0.05), abs=1e-5)


@pytest.mark.slow
def test_every_version_and_checkpoint_has_the_scale_of_its_own_weights(tmp_path):
    store, settings = labelled_store(tmp_path, 40), reward_settings(reward_std=0.3)
    trainer, load = NetworkTrainer(store, settings), RewardLoader(DOT)
    steps = [store.clip(number).trajectory for number in range(1, 81)]
    for batches in (1, 100):
        for _ in range(batches):
            trainer.train_batch()
        restored = NetworkTrainer(store, settings, trainer.checkpoint(), seed=1)
        assert restored.has_scale
        for version in (trainer.version(), restored.version()):
            rewards = load(version)(steps[0].side_by_side(steps).transitions())
            assert (rewards.mean(), rewards.std()) == pytest.approx((0, 0.3), abs=1e-4)


def test_true_rewards_are_scaled_but_a_sparse_one_is_not_blown_up():
    sparse = np.zeros(20_000, np.float32)
    sparse[-1] = 1
    assert TrueRewardScale(0.2)(sparse).max() == pytest.approx(2)
    assert TrueRewardScale(0.2, holds_still=True)(sparse).max() == pytest.approx(20)
    assert TrueRewardScale(0.2)(np.float32([-50, 50])).tolist() == pytest.approx([-0.2, 0.2])


def test_clips_kept_on_the_device_train_alike_even_when_they_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setattr("rlhp.reward.network.device_cache.MAX_BYTES", 0)
    store, states = labelled_store(tmp_path, 12, SMALL_PONG, steps=2), []
    short = store.add_clips([store.clip(1).part(0, 1), store.clip(2).part(1, 1)])
    store.put_label(store.add_pair(*short).pair_id, "left", "synthetic")
    for place in ("host", "device"):
        settings = reward_settings(clips_on=place, batch_pairs=2, n_preds=2)
        trainer = NetworkTrainer(store, settings)
        for _ in range(12):
            trainer.train_batch()
        states.append(trainer.ensemble.state())
    assert trainer.ensemble.cache is not None
    for name, value in states[0].items():
        np.testing.assert_allclose(states[1][name], value, atol=1e-5)


def test_a_stored_dead_zone_takes_the_same_off_each_rewards_size():
    steps = random_steps(DOT, np.random.default_rng(0), 1, 200).transitions()
    raw = Ensemble(DOT, architecture(DOT)).rewards(steps)
    noise = float(np.median(abs(raw)))
    quiet = Ensemble(DOT, architecture(DOT, {"dead_zone": noise})).rewards(steps)
    assert quiet == pytest.approx(np.sign(raw) * np.maximum(abs(raw) - noise, 0), abs=1e-7)


def test_training_keeps_a_set_ratio_to_labels_and_steps_also_across_a_checkpoint(tmp_path, recipe):
    recipe(batches_per_label=2, pairs_per_step=1 / 16)
    store, settings = labelled_store(tmp_path, 8), reward_settings(n_preds=1, batch_pairs=4)
    lesson = dataclasses.replace(LESSON, pairs=12)
    trainer = fitted(NetworkTrainer(store, settings), lesson)
    assert trainer.batches == 3
    add_labels(store, 5, lambda clip: clip.rewards.sum())
    resumed = NetworkTrainer(store, settings, fitted(trainer, lesson, 64).checkpoint())
    assert fitted(resumed, lesson, 128).batches == 3 + 2 * 5 + 2


def test_first_labels_teach_loaded_networks_that_get_no_pretraining(tmp_path):
    trainer = NetworkTrainer(labelled_store(tmp_path, 3), reward_settings(n_preds=1))
    assert fitted(trainer).batches == 3 * NetworkTrainer.FOR_VECTORS.batches_per_label
