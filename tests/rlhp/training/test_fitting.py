import numpy as np
import pytest

from rlhp.core.progress import Progress
from rlhp.run.metadata import Metadata
from rlhp.training.fitting import Fitting
from tests.rlhp.fakes import DOT, add_labels, config_for, labelled_store


@pytest.mark.parametrize(
    "epochs, more, batches, forgets", [(3, 20, 18, True), (3, 4, 4, False), (0, 20, 20, False)]
)
def test_a_large_sitting_starts_the_predictors_afresh(tmp_path, epochs, more, batches, forgets):
    amounts = {"n_initial_prefs": 40, "n_initial_epochs": 0, "batch_pairs": 10, "n_preds": 1}
    config = config_for(
        refit_epochs=epochs, batches_per_label=1.0, reward_predictor_learning_rate=1e-9, **amounts
    )
    store, lesson = labelled_store(tmp_path, 40), Metadata(config, DOT).lesson

    def start():
        return Fitting(tmp_path, config, store, "cpu", Progress(), lambda: None)

    def mark(fitting):
        return fitting.trainer.ensemble.weights()["pred_0/d2/bias"].item()

    fitting = start()
    fitting.catch_up(lesson, 0)
    fitting.trainer.ensemble.assign({"pred_0/d2/bias": np.ones(1)})
    add_labels(store, more, lambda clip: clip.rewards.sum())
    fitting.catch_up(lesson, 1)
    assert fitting.trainer.batches == batches
    assert mark(fitting) == pytest.approx(0 if forgets else 1, abs=1e-3)

    fitting.trainer.ensemble.assign({"pred_0/d2/bias": np.ones(1)})
    fitting.save()
    resumed = start()
    resumed.catch_up(lesson, 2)
    assert (resumed.trainer.batches, mark(resumed)) == (batches, 1)
