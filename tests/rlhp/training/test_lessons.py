import pytest

from rlhp.run.metadata import Metadata
from rlhp.training.lessons import Standing, carried_on
from tests.rlhp.fakes import DOT, config_for

SETTINGS = {"million_timesteps": 0.1, "n_prefs": 40, "n_initial_prefs": 10, "lr": 0.01}
RECORD = Metadata(config_for(**SETTINGS, lr_zero_million_timesteps=0.2), DOT)
FINISHED = Standing(step=100_000, pairs=5000, labels=40, next_position=41)


@pytest.mark.parametrize(
    "changes, steps, first, focus",
    [
        ({"n_prefs": 80}, 200_000, 50, 41),
        ({"n_prefs": 44}, 150_000, 41, 41),
        ({"n_prefs": 80, "million_timesteps": 0.5}, 500_000, 50, 41),
        ({"million_timesteps": 0.3}, 300_000, 40, 0),
    ],
)
def test_a_new_lesson_starts_from_the_current_step(changes, steps, first, focus):
    record = carried_on(RECORD, changes, FINISHED)
    assert (record.config.total_steps, record.lesson.first, record.lesson.focus) == (
        steps,
        first,
        focus,
    )
    assert [record.learning_rate(step) for step in (100_000, steps)] == pytest.approx([0.01, 0.005])


def test_only_changed_labels_make_a_finished_run_train_on():
    assert carried_on(RECORD, {}, FINISHED) == RECORD
    record = carried_on(RECORD, {}, Standing(100_000, 5000, 45, 46, is_behind=True))
    assert (record.config.total_steps, record.config.n_prefs, record.lesson.first) == (
        150_000,
        45,
        45,
    )
    assert record.lesson.pairs > 5000
