"""The questions for games."""

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from tests.rlhp.fakes import chooser_for

GAME = EnvSpec("game", "other", 2, (20, 20, 1), stack=3)


def flashing(rng, bright, rows):
    """A clip in which a dim spot wanders, and a bright one appears so many times, in those rows."""
    frames = np.zeros((9, 20, 20, 1), np.uint8)
    frames[np.arange(9), rng.integers(20, size=9), rng.integers(20, size=9)] = 60
    for at in rng.choice([3, 5, 7], bright, replace=False):
        frames[at, rng.choice(rows), rng.integers(20)] = 250
    return Clip(Trajectory.lacking_results({"image": frames}, np.zeros(7, int)))


def test_questions_are_mostly_plain_and_still_reach_an_event_that_the_reward_does_not_know(
    tmp_path,
):
    store, rng = LabelStore.create(tmp_path, GAME, 7, durable=False), np.random.default_rng(0)
    kinds = rng.permutation(["known"] * 60 + ["quiet"] * 330 + ["new"] * 10)
    clips = [flashing(rng, int(kind != "quiet"), range(10)) for kind in kinds]
    for clip in (clip for clip, kind in zip(clips, kinds) if kind == "new"):
        frames = clip.trajectory.frames["image"]
        frames[frames == 250] = 150
    kind_of = dict(zip(store.add_clips(clips), kinds))
    chooser = chooser_for(store, pair_selection="events")
    chooser.score_by(
        lambda some: np.array([[3.0 * (kind_of[x.id] == "known") for x in some]] * 2), 2
    )
    asked = [tuple(sorted(map(kind_of.get, pair))) for pair in chooser.choose(80)]
    # Of uniform pairs, 21 and 3 would be so.
    assert asked.count(("known", "quiet")) > 45 and asked.count(("new", "quiet")) >= 7
