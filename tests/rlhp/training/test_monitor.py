import contextlib
import types

import pytest

from rlhp.run.metadata import Metadata
from rlhp.system.signals import Stop
from rlhp.teaching.assembly import teaching_for
from rlhp.training.pacing import Pacing
from rlhp.training.rollouts.messages import Report
from rlhp.training.status import monitor
from rlhp.training.status.snapshot import progress_of
from tests.rlhp.fakes import DOT, config_for, labelled_store


def test_the_next_sitting_is_timed_by_recent_learning_without_warm_up_or_waits(
    tmp_path, monkeypatch
):
    size = {"million_timesteps": 0.01, "last_label_at": 0.5, "sittings": 1}
    metadata = Metadata(config_for(teacher="perfect", n_initial_prefs=2, n_prefs=6, **size), DOT)
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(monitor, "time", clock)
    actors = types.SimpleNamespace(step=0, stride=100, is_due=lambda *_: False)
    teaching = teaching_for(tmp_path, metadata.config, labelled_store(tmp_path, 2))
    teaching.begin(metadata.lesson, 6)
    watcher = monitor.Monitor(tmp_path, metadata, actors, teaching, Stop(), bool, float)

    def progress():
        return progress_of("training", teaching, Pacing(metadata, teaching), watcher)

    def after_1000_steps(seconds, metrics):
        clock.now, actors.step = clock.now + seconds, actors.step + 1000
        watcher.record([Report(10, metrics)])
        return progress().next_sitting

    with contextlib.closing(watcher):
        assert after_1000_steps(0.1, {}) is None
        teaching.waited = 50.0
        assert after_1000_steps(52, {"policy/value_loss": 1.0}) == pytest.approx(6)  # 3,000 to go
        assert progress().sitting == 4
