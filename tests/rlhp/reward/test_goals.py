import numpy as np
import pytest

from rlhp.reward.goals import contest
from rlhp.reward.trainer import RewardTrainer
from tests.rlhp.fakes import add_labels, labelled_store, reward_settings

pytestmark = pytest.mark.slow
SETTINGS = reward_settings(reward_predictor_learning_rate=3e-3, n_initial_epochs=25)


def rightwards(clip):
    return clip.next_frames["vector"][:, 0].sum()


def downwards(clip):
    return clip.next_frames["vector"][:, 1].sum()


def carelessly_rightwards(clip):
    return rightwards(clip) + np.sin(1e4 * downwards(clip))


def second_lesson(folder, first, second, batches=100):
    store = labelled_store(folder, 60, worth=first)
    trainer = RewardTrainer(store, SETTINGS, "cpu")
    for _ in range(batches):
        trainer.train_batch()
    return trainer, store.history(1)[0].position + 1, add_labels(store, 50, second)


@pytest.mark.parametrize("worth, is_another", [(downwards, True), (carelessly_rightwards, False)])
def test_only_another_goal_beats_the_reward_so_far(tmp_path, worth, is_another):
    result = contest(*second_lesson(tmp_path, rightwards, worth), SETTINGS, lambda: None)
    assert result.labels == 50 and result.is_another_goal == is_another


def test_after_starting_over_and_a_checkpoint_the_first_goal_leaves_no_trace(tmp_path):
    def weights(first):
        trainer, trainer.focus, store = second_lesson(
            tmp_path / first.__name__, first, downwards, 5
        )
        trainer.start_over()
        resumed = RewardTrainer(store, SETTINGS, "cpu")
        resumed.restore(trainer.checkpoint())
        for _ in range(5):
            resumed.train_batch()
        assert store.n_labels == 110
        return resumed.ensemble.weights()

    np.testing.assert_equal(weights(rightwards), weights(downwards))
