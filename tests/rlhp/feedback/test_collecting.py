import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import AlreadyLabelled, Collector
from rlhp.feedback.cutter import ClipCutter
from rlhp.feedback.labels import people
from rlhp.feedback.schedule import LabelSchedule
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.teachers import make_teacher
from rlhp.media import sheets
from rlhp.system.errors import RunError
from tests.rlhp.fakes import DOT, chooser_for, config_for, random_clip, random_steps


def terminating(clip):
    ends = np.arange(len(clip)) == len(clip) - 1
    return Clip(Trajectory.lacking_results(clip.frames, clip.actions, clip.rewards, ends))


def numbered_rollout(first, steps, cutter, share):
    """Everything in it is 1000 * env + time, with a stack of four and an end every seventh step."""
    frames = 1000 * np.arange(3)[:, None] + np.arange(first - 3, first + steps + 1)
    now, pictures = frames[:, 3:-1], {}
    for t in range(steps):
        for env in np.flatnonzero(cutter.follow(share, np.s_[:], now[:, t] % 7 == 1)):
            pictures[env, t] = np.full((1, 1, 3), (first + t) % 256, np.uint8)
    ends = now % 7 == 0
    return Trajectory({"image": frames}, now, ends, now < 0, {"image": -now[ends]}, now), pictures


@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from([0.5, 1]), st.integers(0, 1000))
def test_clips_divide_episodes_and_never_cross_a_reset(rollout_steps, clip_steps, share, seed):
    cutter, clips = ClipCutter(3, clip_steps, np.random.default_rng(seed)), []
    for first in range(0, 120, rollout_steps):
        clips += cutter.cut(*numbered_rollout(first, rollout_steps, cutter, share), 0)
    for clip in clips:
        first, steps = clip.actions[0], len(clip)
        assert not clip.terminated[:-1].any() and (steps == clip_steps or clip.terminated[-1])
        assert (first - 1) % 7 % clip_steps == 0 or first % 1000 < 7
        assert clip.next_frames["image"].tolist() == [n + 1 if n % 7 else -n for n in clip.actions]
        assert clip.frames["image"].tolist() == list(range(first - 3, first + steps))
        assert clip.actions.tolist() == clip.rewards.tolist() == list(range(first, first + steps))
        pictures = sheets.decode(clip.sheet, steps)[:, 0, 0, 0]
        assert pictures.tolist() == (clip.actions % 1000 % 256).tolist()
    steps = np.concatenate([clip.actions for clip in clips])
    assert len(set(steps)) == len(steps) == pytest.approx(360 * share, abs=30 if share == 1 else 90)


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


def test_recent_clips_are_favoured_and_sides_are_random(tmp_path):
    store, rng = LabelStore.create(tmp_path, DOT, 5), np.random.default_rng(0)
    store.add_clips([random_clip(DOT, rng, step=100 * i) for i in range(400)])
    pairs = np.array(chooser_for(store).choose(1000))
    assert (pairs > 200).mean() == pytest.approx(1 / (1 + np.exp(-1.5)), abs=0.03)
    assert (pairs[:, 0] < pairs[:, 1]).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("members", [0, 64])
def test_a_clip_that_a_time_limit_cut_short_meets_no_longer_one(tmp_path, members):
    store, rng = LabelStore.create(tmp_path, DOT, 5), np.random.default_rng(0)
    fallen = terminating(random_clip(DOT, rng, 2))
    kinds = dict(enumerate(["whole", "cut", "fallen"] * 8, 1))
    store.add_clips([random_clip(DOT, rng, 5), random_clip(DOT, rng, 3), fallen] * 8)
    chooser = chooser_for(store)
    chooser.score_by(members and (lambda clips: rng.normal(size=(64, len(clips)))), members)
    met = {frozenset(kinds[i] for i in pair) for pair in chooser.choose(100)}
    assert frozenset({"whole", "fallen"}) in met and frozenset({"whole", "cut"}) not in met


def test_clips_that_all_differ_in_length_are_still_paired(tmp_path):
    store, rng = LabelStore.create(tmp_path, DOT, 50), np.random.default_rng(0)
    store.add_clips([random_clip(DOT, rng, steps) for steps in range(1, 9)])
    assert len(chooser_for(store).choose(5)) == 5


def test_questions_go_to_what_is_in_doubt_and_one_after_another_to_different_doubts(tmp_path):
    """Clips 1 to 5 share one doubt, and 6 to 10 another; the members agree on the other 50."""
    store, rng = LabelStore.create(tmp_path, DOT, 5), np.random.default_rng(0)
    store.add_clips([random_clip(DOT, rng) for _ in range(60)])
    doubts = rng.normal(size=(128, 2)) @ np.kron(np.eye(2, 12), np.ones(5))
    returns = rng.normal(size=60) * (np.arange(60) >= 10) + 2 * doubts
    chooser = chooser_for(store)
    chooser.score_by(lambda clips: returns[:, [clip.id - 1 for clip in clips]], 128)
    kinds = [frozenset(min(2, (i - 1) // 5) for i in pair) for pair in chooser.choose(4)]
    assert all(len(kind) == 2 for kind in kinds) and len(set(kinds)) > 1


def collector_with(folder, clips=20, budget=100, **given):
    store = LabelStore.create(folder, DOT, 5)
    collector = Collector(store, chooser_for(store, **given))
    collector.add_clips([random_clip(DOT, np.random.default_rng(seed)) for seed in range(clips)])
    collector.allow(budget, budget=budget)
    return collector


@pytest.mark.parametrize("how, low, high", [("disagreement", 0.7, 1), ("uniform", 0, 0.45)])
def test_pairs_on_which_members_disagree_are_asked_first(tmp_path, how, low, high):
    collector = collector_with(tmp_path, 100, pair_selection=how)
    disputed = {collector.store.clip(i).rewards[0] for i in range(1, 11)}
    collector.score_by(
        lambda clips: np.outer([-5, 0, 5], [c.rewards[0] in disputed for c in clips]), 3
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


def clip_scoring(*rewards):
    steps = random_steps(DOT, np.random.default_rng(0), 1, len(rewards))
    return Clip(steps.with_rewards(np.array([rewards])))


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


def test_teachers_go_by_the_rewards_shown_and_add_nothing_for_an_ending():
    poor, rich = clip_scoring(1, 1), clip_scoring(1, 1, 0.5)
    fallen = terminating(rich)
    perfect, inverted = (make_teacher(config_for(teacher=name)) for name in ("perfect", "inverted"))
    assert [perfect(x, poor) for x in (rich, poor, fallen)] == ["left", "equal", "left"]
    assert perfect(fallen, rich) == "equal" and inverted(rich, poor) == "right"


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_coarse_teacher_ties_within_a_tenth_of_the_spread_and_errs_once_in_ten(unit):
    teacher = make_teacher(config_for(teacher="coarse"))
    returns = np.random.default_rng(0).normal(size=(3000, 2))
    answers = np.array([teacher(*map(clip_scoring, unit * pair)) for pair in returns])[50:]
    gaps = -np.diff(returns)[50:, 0]
    assert set(answers[abs(gaps) < 0.06]) == {"equal"} and "equal" not in answers[abs(gaps) > 0.15]
    assert np.mean(answers[gaps > 0.15] == "right") == pytest.approx(0.1, abs=0.025)


def test_the_hasty_teacher_lapses_leans_left_and_weighs_late_steps_more():
    teacher, rng = make_teacher(config_for(teacher="hasty")), np.random.default_rng(0)

    def shares(left, right):
        answers = []
        for _ in range(1500):
            teacher._spread(*rng.normal(size=100))  # which is then about 1
            answers.append(teacher(clip_scoring(*left), clip_scoring(*right)))
        return [answers.count(choice) / 1500 for choice in ("left", "right", "equal")]

    assert shares([9, 0], [0, 9]) == pytest.approx([0.1, 0.86, 0.04], abs=0.025)
    # Noise of 0.6 stays within 0.2 with the chance 0.26.
    assert shares([0, 0], [0, 0]) == pytest.approx([0.396, 0.356, 0.249], abs=0.035)


def test_pairs_of_a_goal_that_was_set_aside_are_neither_repeated_nor_counted(tmp_path):
    collector = collector_with(tmp_path, repeat_share=0.99)
    store, first = collector.store, collector.next_pair()
    collector.answer(first.pair_id, "left", "ann")
    repeat = collector.next_pair(labeller="bob")
    assert repeat.repeat_of == first.pair_id
    store.turn_to(None)
    assert collector.next_pair("cy", labeller="cy").repeat_of is None
    collector.answer(repeat.pair_id, "equal", "bob")
    assert store.agreement() == (0, 0)
    assert [x["others"] for x in people(store.labellers(), store.history())] == [[0, 0]] * 2
    store.join_goals()
    assert store.agreement() == (0, 1)


def test_a_teacher_that_always_skips_is_stopped_after_a_few_dozen_answers(tmp_path):
    collector, teacher = collector_with(tmp_path, 4), lambda *clips: "skip"
    vars(teacher).update(name="mine", pairs_per_commit=1)
    with pytest.raises(RunError, match="skipped 40 pairs in a row"):
        for _ in range(40):
            collector.consult(teacher, lambda: None)
            collector.add_clips([collector.store.clip(1)])
