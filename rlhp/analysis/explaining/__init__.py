"""A reward in words, which go no further than the answers do. See docs/reward.md."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from rlhp.analysis import ranking
from rlhp.analysis.explaining import footage, looking, things, vectors
from rlhp.analysis.explaining.looking import Looks
from rlhp.analysis.explaining.vectors import Part
from rlhp.feedback.showing.naming import names_in
from rlhp.reward.encoded.predictors import EncodedPredictors
from rlhp.reward.images.predictors import ImagePredictors
from rlhp.reward.trainer import RewardTrainer
from rlhp.teaching.answer_problems import Tally

SURE, LIKELY, UNSURE = "sure", "likely", "unsure"
SURE_AGREEMENT, LIKELY_AGREEMENT = 0.95, 0.8
FEWEST_MEMBERS, SOUND_ACCURACY = 16, 0.65  # for any part to be sure
MOST_CLIPS, MOST_STEPS = 600, 24_000


class Explanation(NamedTuple):
    """The `note` says how much the `parts` leave out, or why there are none. No part is surer than
    `at_most`. With several tasks, it is about the reward of one `task`."""

    note: str
    parts: Sequence[Part] = ()
    at_most: str = UNSURE
    looks: Looks | None = None
    task: str | None = None

    def entries(self) -> list[dict[str, Any]]:
        """The parts as plain data."""
        entries, order = [], [UNSURE, LIKELY, SURE]
        for part in self.parts:
            own = (part.agreement >= LIKELY_AGREEMENT) + (part.agreement >= SURE_AGREEMENT)
            sureness = order[min(own, order.index(self.at_most))]
            entry = {
                "text": "perhaps " * (sureness == UNSURE) + part.text,
                "features": part.features,
            }
            entry.update(share=part.share, sureness=sureness, agreement=part.agreement)  # type: ignore[call-overload]
            entries.append(entry if self.task is None else {**entry, "task": self.task})
        return entries


def explain(trainer: RewardTrainer, ids: Sequence[int], usual: int, tally: Tally) -> Explanation:
    """On these clips, whose `usual` length is given. The `tally` is of the held-out answers."""
    store, version = trainer.store, trainer.version()
    if tally.is_like_a_coin and not tally.beats_a_coin:
        return Explanation(
            "The reward predicts answers that it has not seen no better than a tossed coin, so "
            "nothing that it likes can be put down to them."
        )
    ensemble, order = trainer.ensemble, np.random.default_rng(0).permutation(ids).tolist()
    names, looks = names_in(store), None
    if isinstance(ensemble, EncodedPredictors):
        looks = footage.looks_of(
            ensemble, version.scale, [*map(store.clip, order[: footage.CLIPS])]
        )
    elif store.spec.image_shape:
        looks = looking.looks_of(ensemble, version.scale, map(store.clip, order[: looking.CLIPS]))
    some, parts = map(store.clip, order[: min(MOST_CLIPS, MOST_STEPS // usual + 1)]), []
    if isinstance(ensemble, ImagePredictors):
        parts = things.parts_of(ensemble, version.scale, some, usual, store.spec, names)
    elif not looks:
        clips = ranking.cut_alike([*some], usual)
        parts = vectors.parts_of(ensemble, version.scale, clips, store.spec, names) if clips else []
    note = _left_out(sum(part.share for part in parts))
    if looks and not parts:
        parts = looking.parts_of(looks, [x.name for x in names.observed])
        note = "This says where the reward looks, and not what it likes there: the clips show that."
    if not parts:
        return Explanation("No simple part accounts for how the reward tells these clips apart.")
    if not tally.beats_a_coin:
        doubt = "Too few answers bear the reward out so far, so each part is only a guess."
        return Explanation(f"{doubt} {note}", parts, UNSURE, looks)
    if tally.accuracy < SOUND_ACCURACY:
        doubt = "The reward misses many of the answers, so no part counts as sure."
    elif version.members < FEWEST_MEMBERS:
        doubt = "The reward has too few members for any part to count as sure."
    else:
        return Explanation(note, parts, SURE, looks)
    return Explanation(f"{note} {doubt}", parts, LIKELY, looks)


def _left_out(accounted: float) -> str:
    rest = round(100 * (1 - accounted))
    shares = (f"{100 - rest}%", f"{rest}%") if rest else ("nearly all", "less than 1%")
    return (
        "These words account for {} of the differences that the reward sees between clips, and "
        "leave out {}.".format(*shares)
    )
