import contextlib
import types

import pytest

from rlhp.core.progress import Progress
from rlhp.run.metadata import Metadata
from rlhp.system.signals import Stop
from rlhp.training.fitting import Fitting
from rlhp.training.rollouts.messages import Report
from rlhp.training.status import monitor
from tests.rlhp.fakes import DOT, config_for, labelled_store


def test_the_next_sitting_is_timed_by_recent_learning_without_warm_up_or_waits(
    tmp_path, monkeypatch
):
    size = {"million_timesteps": 0.01, "last_label_at": 0.5, "sittings": 1}
    metadata = Metadata(config_for(teacher="perfect", n_initial_prefs=2, n_prefs=6, **size), DOT)
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(monitor, "time", clock)
    actors = types.SimpleNamespace(step=0, stride=100, is_due=lambda *_: False)
    questions = types.SimpleNamespace(waited=0.0, follows_true_reward=False)
    store, progress = labelled_store(tmp_path, 2), Progress()
    fitting = Fitting(tmp_path, metadata.config, store, "cpu", progress, lambda: None)
    watcher = monitor.Monitor(tmp_path, metadata, actors, progress, Stop(), bool, float)
    watcher.follow(metadata, monitor.Feedback(store, questions, fitting))

    def after_1000_steps(seconds, metrics):
        clock.now, actors.step = clock.now + seconds, actors.step + 1000
        watcher.record([Report(10, metrics)])
        return progress.next_sitting

    with contextlib.closing(watcher):
        assert after_1000_steps(0.1, {}) is None
        questions.waited = 50.0
        assert after_1000_steps(52, {"policy/value_loss": 1.0}) == pytest.approx(6)  # 3,000 to go
        assert progress.sitting == 4
