"""The words for rewards that are known: written out, or fitted to synthetic answers."""

import numpy as np
import pytest
from scipy import signal

from rlhp.analysis import explaining, ranking
from rlhp.analysis.explaining import looking, vectors
from rlhp.analysis.ranking import Scored
from rlhp.config import RewardSettings
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.envs.names import Feature, Names
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import make_trainer
from rlhp.reward.model import Predictors
from rlhp.reward.scale import Scale
from rlhp.reward.trainer import score
from rlhp.teaching.answer_problems import Tally
from tests.rlhp.fakes import fitted, random_clip

STEPS = 10
ROOM = EnvSpec("room", "other", 1, vector_size=6, continuous=True)
NAMES = Names(
    [
        *(Feature(name, (at,)) for at, name in enumerate(["warmth", "x", "y", "twin"])),
        Feature("home", (4, 5), options=("0", "1"), picks=(0, 1)),
    ],
    [Feature("push", (0,))],
)


def walk(rng, ends=False):
    """`warmth` is about 20, `x` and `y` about 0, and `twin` follows `x` closely."""
    steps = int(rng.integers(2, STEPS)) if ends else STEPS
    x = signal.lfilter([0.44], [1, -0.9], rng.normal(size=(steps + 31, 4)), axis=0)[30:]
    columns = (
        20 + 3 * x[:, 0],
        x[:, 1],
        x[:, 2],
        x[:, 1] + 0.05 * x[:, 2],
        x[:, 3] < 0,
        x[:, 3] >= 0,
    )
    frames = {"vector": np.float32(np.column_stack(columns))}
    return Clip(Trajectory.of_episode(frames, ROOM.action.sample(rng, steps), None, ends, False))


class Step:
    def __init__(self, steps):
        was, now = (np.moveaxis(x["vector"][:, :, -1], 2, 0) for x in steps[::2])
        self.warmth, self.x, self.y, self.twin, _, self.home = now
        self.last_x, self.was_home = was[1], was[5]
        self.push, self.ends = steps.actions[..., 0], steps.terminated


class Written(Predictors):
    def __init__(self, *members, read=Step):
        self._members, self._read = members, read
        self.scale = Scale(np.ones(len(members)), np.zeros(len(members)))

    def load(self, arrays):
        raise NotImplementedError

    def rewards(self, steps):
        return np.array([member(self._read(steps)) for member in self._members], float)


@pytest.fixture(scope="module")
def clips():
    rng = np.random.default_rng(0)
    return [walk(rng) for _ in range(250)]


def parts_of(clips, *members):
    reward = Written(*members)
    return vectors.parts_of(reward, reward.scale, clips, ROOM, NAMES)


GOALS = {
    "dislikes high `x`": lambda s: -s.x,
    "likes high `twin`": lambda s: s.twin,
    "likes `warmth` near 21 while `home`": lambda s: -s.home * abs(s.warmth - 21),
    "likes `x` near `y`": lambda s: -abs(s.x - s.y),
    "likes a rise of `x`": lambda s: s.x - s.last_x,
    "likes `x` moving towards 0": lambda s: abs(s.last_x) - abs(s.x),
    "dislikes changes of `home`": lambda s: -abs(s.home - s.was_home),
    "likes `push` near 0": lambda s: -(s.push**2),
    "dislikes `warmth` above 22": lambda s: -np.maximum(s.warmth - 22, 0),
    "likes `home`": lambda s: s.home,
}


@pytest.mark.parametrize("text", GOALS)
def test_a_reward_of_one_part_is_said_as_it_was_written(clips, text):
    (part,) = parts_of(clips, GOALS[text])
    assert (part.text, part.features) == (text, text.split("`")[1::2]) and part.share > 0.97


def test_shares_follow_the_weights_and_agreement_the_members(clips):
    members = [lambda s, y=y: 3 * s.x + y * s.y for y in (2, 2, 2, -2)]
    large, small = parts_of(clips, *members)
    assert (large.features, large.agreement, small.agreement) == (["x"], 1, 0.75)
    assert (large.share, small.share) == pytest.approx((0.75, 0.25), abs=0.04)


def test_a_handful_of_clips_is_enough_for_a_reward_of_several_parts(clips):
    parts = parts_of(clips[:12], lambda s: s.warmth / 3 - s.y + 2 * s.push)
    assert {x.text for x in parts} == {
        "likes high `warmth`",
        "dislikes high `y`",
        "likes high `push`",
    }


def test_what_no_words_say_is_left_out_and_not_put_down_to_another_feature(clips):
    parts = parts_of(clips, lambda s: s.home + 1.5 * np.sin(40 * s.x * s.y))
    assert parts[0].text == "likes `home`" and sum(part.share for part in parts) < 0.9
    assert not {"warmth", "twin", "push"} & {name for part in parts for name in part.features}


def test_going_on_and_the_kinds_of_ending_are_told_apart(clips):
    rng = np.random.default_rng(1)
    some = clips[:100] + [walk(rng, ends=True) for _ in range(100)]
    parts = parts_of(some, lambda s: 1 + s.ends * (5 * s.y - 8))
    assert {part.text for part in parts} == {
        "likes the episode to go on",
        "dislikes an ending, on average",
        "at an ending, likes high `y`",
    }


def explained(folder, clips, answer):
    store, rng = LabelStore.create(folder, ROOM, STEPS, durable=False), np.random.default_rng(0)
    store.remember("feature_names", "warmth, x, y, twin, away, home")
    ids = store.add_clips(clips)
    for left, right in rng.permutation(len(ids))[:160].reshape(-1, 2):
        choice = "left" if answer(clips[left], clips[right]) else "right"
        store.put_label(store.add_pair(ids[left], ids[right]).pair_id, choice, "synthetic")
    settings = RewardSettings(reward_model="linear", n_preds=32, n_initial_epochs=20)
    trainer, labels = fitted(make_trainer(store, settings)), store.window(100)
    tally = Tally(*score(labels, trainer.margins(labels).unseen))
    return trainer, ids, explaining.explain(trainer, ids, STEPS, tally)


def test_a_fitted_reward_is_no_surer_than_its_answers(tmp_path, clips):
    def worth(clip):
        return -abs(clip.next_frames["vector"][:, 0] - 21).sum()

    trainer, ids, found = explained(tmp_path, clips, lambda a, b: worth(a) > worth(b))
    first = found.entries()[0]
    assert first["text"] in [f"likes `warmth` near {x}" for x in (20, 21, 22)]
    assert first["sureness"] == "sure" and first["share"] > 0.6 and "leave out" in found.note
    for tally in (Tally(4, 5), Tally(57, 80)):  # the second is what a coin got on MovingDot
        few = explaining.explain(trainer, ids, STEPS, tally).entries()
        assert {(x["sureness"], x["text"].split()[0]) for x in few} == {("unsure", "perhaps")}


def test_answers_by_a_coin_get_no_words(tmp_path, clips):
    coin = np.random.default_rng(1)
    found = explained(tmp_path, clips, lambda *_: coin.random() < 0.5)[2]
    assert not found.entries() and "coin" in found.note


def test_hiding_squares_finds_the_pixels_that_a_reward_reads():
    spec, rng = EnvSpec("camera", "other", 2, image_shape=(36, 36, 3)), np.random.default_rng(0)
    reward = Written(
        lambda image: image[:, :, -1, 3:9, 27:33].mean(axis=(2, 3, 4)),
        read=lambda steps: steps.next_observations["image"],
    )
    clips = [random_clip(spec, rng, 4) for _ in range(3)]
    looks = looking.looks_of(reward, reward.scale, clips)
    assert np.argwhere(looks.sizes().sum(axis=0)).tolist() == [[1, 9], [1, 10], [2, 9], [2, 10]]
    (part,) = looking.parts_of(looks, [])
    assert (part.text, part.share) == ("looks at the top right of the frame", pytest.approx(1))


def test_stubs_and_whole_episodes_are_not_ranked_and_an_early_end_is_not_inflated(clips):
    usual = [Scored(at, 45, False, 0, float(at), 0) for at in range(10)]
    stub, whole = Scored(10, 6, False, 0, 99, 0), Scored(11, 1000, False, 0, 9999, 0)
    ended = Scored(12, 30, True, 0, 8.5, 0)
    scored = [*usual, stub, whole, ended]
    assert ranking.usual_length(scored, 45) == ranking.usual_length(scored, 200) == 45
    ends = ranking.best_and_worst(ranking.comparable(scored, 45), 45, clips.__getitem__)
    assert [[x.clip for x in some] for some in ends] == [[9, 12, 8, 7], [0, 1, 2, 3]]
