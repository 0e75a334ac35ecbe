import numpy as np
import pytest

from rlhp.feedback.labels import Label
from rlhp.teaching.answer_problems import AnswerProblems, Tally


def answers(name, count, accuracy, rng, first=0, side=None, origin="asked"):
    """Labels, and the margins of a reward that predicts that share of them."""
    choices = [side] * count if side else rng.choice(["left", "right"], count)
    labels = [
        Label(f"{name}{at}", 0, 1, None, choice, name, 0, None, 0, first + at, at, origin=origin)
        for at, choice in enumerate(choices)
    ]
    is_right = np.arange(count) < accuracy * count
    return labels, np.where(is_right, 1.0, -1.0) * [label.side for label in labels]


def problems_about(*groups, focus=0):
    labels, margins = zip(*groups)
    return AnswerProblems.about(
        [x for some in labels for x in some], np.concatenate(margins), focus
    )


def test_a_careless_labeller_is_named_and_does_not_count_against_the_others():
    rng = np.random.default_rng(0)
    problems = problems_about(answers("Ann", 100, 0.9, rng), answers("`Bo`", 60, 0.5, rng))
    assert problems.careless == ["`Bo`"] and problems.tally == Tally(90, 100)
    (sentence,) = problems.sentences()
    assert "'Bo'" in sentence and "`" not in sentence


def test_nobody_is_blamed_for_a_reward_that_fits_nobody_or_for_a_few_slips():
    rng = np.random.default_rng(0)
    assert not problems_about(answers("Ann", 100, 0.5, rng), answers("Bo", 60, 0.5, rng)).careless
    assert not problems_about(answers("Ann", 100, 0.8, rng), answers("Bo", 4, 0.5, rng)).careless


@pytest.mark.parametrize(
    "count, origin, found",
    [(10, "asked", {}), (11, "asked", {"Ann": "left"}), (99, "imported", {})],
)
def test_one_side_is_named_once_luck_cannot_explain_it(count, origin, found):
    """A fair labeller names one side n times running with the chance 2 ** (1 - n)."""
    group = answers("Ann", count, 0.5, None, side="left", origin=origin)
    assert problems_about(group).one_sided == found


def test_fair_labellers_are_never_called_one_sided():
    rngs = map(np.random.default_rng, range(200))
    assert not any(problems_about(answers("Ann", 60, 0.8, rng)).one_sided for rng in rngs)


@pytest.mark.parametrize("earlier, conflict", [(0.85, False), (0.3, True)])
def test_a_conflict_between_lessons_is_seen(earlier, conflict):
    rng = np.random.default_rng(0)
    groups = answers("Ann", 40, 0.9, rng, first=100), answers("Ann", 100, earlier, rng)
    problems = problems_about(*groups, focus=100)
    assert problems.conflict == conflict and problems.tally.accuracy > 0.85
