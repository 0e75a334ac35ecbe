import dataclasses
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp import envs
from rlhp.config import LabelSettings
from rlhp.config.presets import resolve
from rlhp.core.trajectory import Trajectory
from rlhp.feedback import selection
from rlhp.feedback.clipper import Clipper
from rlhp.feedback.collector import AlreadyLabelled, Collector
from rlhp.feedback.schedule import LabelSchedule
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.teachers import make_teacher
from rlhp.media import sheets
from tests.rlhp.fakes import DOT, config_for, random_clip


def numbered_rollout(first, steps, film):
    """Everything in it is 1000 * env + time, with a stack of four and an end every seventh step."""
    frames = 1000 * np.arange(len(film))[:, None] + np.arange(first - 3, first + steps + 1)
    now = frames[:, 3:-1]
    pictures = {
        (e, t): np.full((1, 1, 3), (first + t) % 256, np.uint8) for e, t in np.argwhere(film)
    }
    ends = now % 7 == 0
    return Trajectory({"image": frames}, now, ends, now < 0, {"image": -now[ends]}, now), pictures


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 1000))
def test_clips_are_whole_unpadded_and_never_overlap(rollout_steps, clip_steps, seed):
    clipper, clips, filmed = Clipper(3, clip_steps, np.random.default_rng(seed)), [], 0
    for index in range(40):
        if index % 4 == 0 and index < 24:
            clipper.plan(5, 4 * rollout_steps)
        film = clipper.film(rollout_steps)
        filmed += film.sum()
        clips += clipper.cut(*numbered_rollout(index * rollout_steps, rollout_steps, film), 0)
    for clip in clips:
        first = clip.actions[0]
        assert clip.next_frames["image"].tolist() == [n + 1 if n % 7 else -n for n in clip.actions]
        assert clip.frames["image"].tolist() == list(range(first - 3, first + clip_steps))
        assert (
            clip.actions.tolist() == clip.rewards.tolist() == list(range(first, first + clip_steps))
        )
        assert (
            sheets.decode(clip.sheet, clip_steps)[:, 0, 0, 0].tolist()
            == (clip.actions % 1000 % 256).tolist()
        )
    steps = np.concatenate([clip.actions for clip in clips])
    assert len(set(steps)) == len(steps) == filmed
    assert set(steps // 1000) == {0, 1, 2}


@given(
    st.integers(0, 500),
    st.integers(0, 5000),
    st.integers(1, 10**8),
    st.floats(1, 1e8),
    st.integers(0, 9),
)
def test_the_schedule_spends_exactly_the_budget(initial, later, total, decay, sittings):
    schedule = LabelSchedule(initial, initial + later, total, decay, sittings)
    due = [schedule.due(step) for step in np.linspace(0, total, 30)]
    assert due == sorted(due) and (due[0], due[-1]) == (initial, initial + later)


def test_the_rate_of_labels_halves_at_the_decay_step():
    due = LabelSchedule(500, 10**7, 50_000_000, 5e6).due
    assert (due(5_001_000) - due(5_000_000)) / (due(1000) - due(0)) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("recency, newer_half", [(0, 0.5), (4, 1 / (1 + np.exp(-2)))])
def test_recent_clips_are_favoured_and_sides_are_random(recency, newer_half):
    pool, rng = [(i, 100 * i) for i in range(100)], np.random.default_rng(0)
    pairs = np.array(selection.draw_candidates(pool, 2000, lambda *pair: False, rng, recency))
    assert (pairs >= 50).mean() == pytest.approx(newer_half, abs=0.03)
    assert (pairs[:, 0] < pairs[:, 1]).mean() == pytest.approx(0.5, abs=0.04)


def collector_with(folder, clips=20, budget=100, **given):
    collector = Collector(LabelStore.create(folder, DOT, 5), LabelSettings(**given), budget)
    collector.add_clips([random_clip(DOT, np.random.default_rng(seed)) for seed in range(clips)])
    collector.allow(budget)
    return collector


@pytest.mark.parametrize("how, low, high", [("disagreement", 0.7, 1), ("uniform", 0, 0.45)])
def test_pairs_on_which_members_disagree_are_asked_first(tmp_path, how, low, high):
    collector = collector_with(tmp_path, 100, pair_selection=how)
    disputed = {collector.store.clip(i).rewards[0] for i in range(1, 11)}
    collector.score_by(
        lambda clips: np.outer([-5, 0, 5], [c.rewards[0] in disputed for c in clips])
    )
    pairs = [collector.next_pair() for _ in range(60)]
    assert low <= np.mean([min(pair.left, pair.right) <= 10 for pair in pairs]) <= high


def test_no_pair_is_asked_twice_and_running_out_is_told(tmp_path):
    collector = collector_with(tmp_path, clips=3)
    collector.consult(make_teacher(config_for()), lambda: None)
    assert collector.store.n_labels == 3 and collector.out_of_clips


def test_leases_keep_labellers_apart_and_expire(tmp_path):
    collector = collector_with(tmp_path, budget=2, lease_seconds=1.0)
    ann, bob = collector.next_pair("ann"), collector.next_pair("bob")
    assert ann != bob and collector.next_pair("cy") is None
    assert collector.next_pair("ann") == ann
    time.sleep(1.05)
    assert collector.renew("bob", [bob.pair_id]) == []
    assert collector.next_pair("cy") == ann
    assert collector.renew("ann", [ann.pair_id]) == [ann.pair_id]
    assert collector.answer(ann.pair_id, "left", "cy") and not collector.answer(
        ann.pair_id, "left", "cy"
    )
    with pytest.raises(AlreadyLabelled, match="cy has already answered"):
        collector.answer(ann.pair_id, "right", "ann")


def test_teachers_go_by_the_true_reward_and_penalise_termination():
    poor = random_clip(DOT, np.random.default_rng(0))
    rich = dataclasses.replace(poor, rewards=poor.rewards + 1)
    fallen = dataclasses.replace(poor, terminated=np.arange(5) == 2)
    perfect, inverted = (make_teacher(config_for(teacher=name)) for name in ("perfect", "inverted"))
    assert [perfect(rich, poor), perfect(poor, poor), perfect(fallen, poor)] == [
        "left",
        "equal",
        "right",
    ]
    assert inverted(rich, poor) == "right"


def clip_scoring(*rewards):
    return dataclasses.replace(
        random_clip(DOT, np.random.default_rng(0), len(rewards)), rewards=np.array(rewards)
    )


@pytest.mark.parametrize(
    "step, last, is_goal",
    [
        (-1, 0, True),  # Acrobot
        (-1, -1, True),  # MountainCar
        (-0.1, 99.9, True),  # MountainCarContinuous
        (0, 1, True),  # FrozenLake's goal
        (0, 0, False),  # and its holes
        (1, 1, False),  # CartPole
        (0, -1, False),  # with Sutton and Barto's rewards
        (-0.01, -1, False),  # steps cost, and falling costs more
    ],
)
def test_the_default_teacher_likes_an_ending_at_a_goal_and_no_other(step, last, is_goal):
    going_on = clip_scoring(step, step, step, step)
    ending = dataclasses.replace(clip_scoring(step, last, step, step), terminated=np.arange(4) == 1)
    teacher = make_teacher(resolve({"synthetic_prefs": True}, envs.describe("Acrobot-v1")))
    assert teacher(ending, going_on) == ("left" if is_goal else "right")


@pytest.mark.parametrize(
    "name, share", [("noisy", 1 / (1 + np.exp(-1))), ("mistaken", 0.9), ("myopic", 0)]
)
def test_imperfect_teachers_prefer_the_better_clip_as_often_as_they_should(name, share):
    teacher, better, later = (
        make_teacher(config_for(teacher=name)),
        clip_scoring(9, 0, 0),
        clip_scoring(0, 0, 8),
    )
    assert np.mean([teacher(better, later) == "left" for _ in range(2000)]) == pytest.approx(
        share, abs=0.03
    )


def test_the_skipping_teacher_skips_the_poorest_pairs():
    teacher, scores = (
        make_teacher(config_for(teacher="skipping")),
        np.random.default_rng(0).random((1000, 2)),
    )
    skipped = np.array([teacher(clip_scoring(a), clip_scoring(b)) == "skip" for a, b in scores])
    assert 0.07 < skipped.mean() < 0.14 and scores[skipped].mean() < 0.25


def test_labels_fall_due_in_equal_sittings_from_the_lessons_start():
    schedule = LabelSchedule(10, 40, 2000, 1e12, sittings=3, last_at=0.6, start=1000)
    assert [schedule.due(step) for step in (1000, 1199, 1200, 1400, 1599, 1600)] == [
        10,
        10,
        20,
        30,
        30,
        40,
    ]
    assert (schedule.next_sitting(1200), schedule.sitting_size(1200)) == (1400, 10)


def test_a_teacher_and_the_page_never_deadlock(tmp_path):
    """Each is stopped just inside its first lock, which is where opposite orders would meet."""
    collector = collector_with(tmp_path, 40, budget=400)
    pair = collector.next_pair()

    def slow(method):
        return lambda *args, **more: (time.sleep(0.002), method(*args, **more))[1]

    for name in ("add_pair", "put_label", "pair"):
        setattr(collector.store, name, slow(getattr(collector.store, name)))

    def visit():
        for _ in range(60):
            collector.renew("ann", [pair.pair_id]), collector.next_pair("ann", labeller="ann")
            collector.undo(pair.pair_id, labeller="ann")
            collector.add_clips([collector.store.clip(1)])

    def teach():
        collector.consult(make_teacher(config_for()), lambda: None)

    threads = [threading.Thread(target=work, daemon=True) for work in (visit, teach)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert not any(thread.is_alive() for thread in threads) and collector.store.n_labels == 400
