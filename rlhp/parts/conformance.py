"""What every chooser, reward model and learner must do. Each check raises `AssertionError`.

They take the name that the flag would get, and settings by name. The task is made up: two features, of
which the first is worth having, and an action whose first part should follow its sign.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import tempfile
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from rlhp.agents.learners import learner_named, policy_named
from rlhp.config import AgentSettings, Config, LabelSettings, RewardSettings, presets
from rlhp.core.bundle import Bundle
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec, select
from rlhp.core.trajectory import Trajectory, Transitions
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.choosing import chooser_named
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import RewardLoader, make_trainer, trainer_named
from rlhp.run.metadata import Metadata
from rlhp.system import runtime
from rlhp.system.errors import UsageError

ACTIONS: dict[str, dict[str, Any]] = {
    "choice": {"n_actions": 2},
    "choices": {"n_actions": 5, "choices": (2, 3), "masked": True},
    "numbers": {"n_actions": 2, "continuous": True},
    "mixture": {"n_actions": 6, "choices": (2, 3), "unbounded": True, "masked": True},
}
MASKED_CHOICE: dict[str, Any] = {"n_actions": 3, "masked": True}
VECTORS = EnvSpec("signs", "other", 2, vector_size=2)
CLIP_STEPS, ENVS = 5, 32


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _random_steps(spec: EnvSpec, rng: np.random.Generator, runs: int, steps: int) -> Trajectory:
    frames = spec.empty_frames(runs, steps + spec.stack)
    for part, array in frames.items():
        array[:] = rng.uniform(*((0, 255) if part == "image" else (-1, 1)), array.shape)
    actions = spec.action.sample(rng, runs * steps).reshape(runs, steps, *spec.action.shape)
    never = np.zeros((runs, steps), bool)
    made = Trajectory(frames, actions, never, never, spec.empty_frames(0))
    made = made.with_masks(spec.mask_size)
    if spec.masked:  # the second option of the last choice is legal only now and then
        options = made.frames["mask"][..., -spec.action.choices[-1] :]
        options[..., 1] = rng.random(options.shape[:2]) < 0.5
    return made


@contextlib.contextmanager
def _store(spec: EnvSpec) -> Iterator[LabelStore]:
    with tempfile.TemporaryDirectory() as folder:  # noqa: SIM117
        with LabelStore.create(Path(folder), spec, CLIP_STEPS, durable=False) as store:
            yield store


def _columns_of(returns: np.ndarray, clips: Sequence[Clip]) -> np.ndarray:
    return returns[:, [clip.id or 0 for clip in clips]]


def check_chooser(name: str, **settings: Any) -> None:
    """It asks only new pairs of clips that can be compared, on either side, until none is left."""
    kind, rng, spec = chooser_named(name), np.random.default_rng(0), VECTORS
    config = Config(pair_selection=name, **settings)
    try:
        kind.require_fit(config, spec)
    except UsageError:
        spec = dataclasses.replace(spec, image_shape=(8, 8, 1), stack=2)
    for members in (0, 3, 32):
        with _store(spec) as store:
            lengths = [CLIP_STEPS] * 9 + [3] * 3  # a time limit cut the last ones short
            ids = store.add_clips([Clip(_random_steps(spec, rng, 1, steps)) for steps in lengths])
            answers = AnswerModel(Habits(slips=0.1))
            chooser = kind(store, config.section(LabelSettings), answers, rng)
            returns = rng.normal(size=(members, max(ids) + 1))
            if members:
                chooser.score_by(functools.partial(_columns_of, returns), members)
            pairs = list(chooser.choose(10))
            _require(len(pairs) == 10, f"It chose {len(pairs)} pairs where 10 were wanted.")
            for pair in pairs:
                store.add_pair(*pair)
            pairs += chooser.choose(100)
        _require(all(len(set(pair) & set(ids)) == 2 for pair in pairs), "A pair is not two clips.")
        _require(len({frozenset(pair) for pair in pairs}) == len(pairs), "It asked a pair twice.")
        steps = dict(zip(ids, lengths))
        _require(all(steps[a] == steps[b] for a, b in pairs), "It paired clips of unlike lengths.")
        _require(0.15 < np.mean([a < b for a, b in pairs]) < 0.85, "The sides are not random.")


def check_reward_model(name: str, **settings: Any) -> None:
    """It learns a plain goal and its opposite despite slips, never from the true reward, and its
    checkpoint gives the same rewards."""
    config = presets.resolve({"reward_model": name, "reward_std": 1.0, **settings}, VECTORS)
    if trainer_named(name).needs_tensorflow:
        runtime.load_tensorflow()
    rng, lesson = np.random.default_rng(0), Metadata(config, VECTORS).lesson
    unseen, section = (
        _random_steps(VECTORS, rng, 50, 4).transitions(),
        config.section(RewardSettings),
    )
    for sign in (1, -1):
        with _store(VECTORS) as store, contextlib.closing(RewardLoader(VECTORS)) as load:
            for number in range(80):
                pair = [_random_steps(VECTORS, rng, 1, CLIP_STEPS) for _ in range(2)]
                lead = -sign * np.diff([x.frames["vector"][0, 1:, 0].sum() for x in pair])[0]
                # True rewards that say the opposite, for a model that would peek at them.
                clips = [Clip(x.with_rewards(-sign * x.frames["vector"][:, 1:, 0])) for x in pair]
                choice = "left" if (lead > 0) == bool(number % 10) else "right"
                left, right = store.add_clips(clips)
                store.put_label(store.add_pair(left, right).pair_id, choice, "check")
            trainer = make_trainer(store, section)
            list(trainer.fit(lesson, 0))
            rewards = load(trainer.version())(unseen)
            _require(rewards.shape == unseen.shape, f"Its rewards have the shape {rewards.shape}.")
            wanted = sign * unseen.next_observations["vector"][:, :, 0, 0]
            match = np.corrcoef(rewards.ravel(), wanted.ravel())[0, 1]
            _require(match > 0.6, f"Its reward correlates with a plain goal at only {match:.2f}.")
            _require(0.3 < rewards.std() < 2, f"Its size is {rewards.std():.2f}, not --reward_std.")
            resumed = make_trainer(
                store, section, Bundle.from_bytes(trainer.checkpoint().to_bytes())
            )
            again = load(resumed.version())(unseen)
            _require(np.allclose(again, rewards, atol=1e-4), "Its checkpoint gives other rewards.")
            for model in (trainer, resumed):
                model.ensemble.close()


class _Signs(RewardModel):
    version = 1

    def __call__(self, steps: Transitions) -> np.ndarray:
        first = steps.actions.reshape(*steps.shape, -1)[..., 0]
        return ((first > 0) == (steps.observations["vector"][:, :, -1, 0] > 0)).astype(np.float32)


def _played(act: Any, spec: EnvSpec, rng: np.random.Generator) -> Trajectory:
    steps = _random_steps(spec, rng, ENVS, 2)
    actions = np.stack([act(select(steps.stacks(), np.s_[:, t])) for t in range(2)], 1)
    _require(actions.shape == steps.actions.shape, f"Its actions have the shape {actions.shape}.")
    _require(actions.dtype == spec.action.dtype, f"Its actions are {actions.dtype}.")
    for t in range(2):
        legal = spec.action.made_legal(actions[:, t], select(steps.stacks(), np.s_[:, t]), rng)
        _require((legal == actions[:, t]).all(), 'It picked an option that the "mask" rules out.')
    steps = dataclasses.replace(steps, actions=actions)
    return steps.with_rewards(_Signs()(steps.transitions()))


def check_learner(name: str, rounds: int = 120, **settings: Any) -> None:
    """For each kind of action that it takes, it learns in so many `rounds`, and so has a copy that is
    given its state. Neither picks an illegal option."""
    runtime.load_tensorflow()
    kind, sizes = learner_named(name), {"n_envs": ENVS, "n_steps": 2, "gamma": 0.0, "lr": 3e-3}
    sizes.update(hidden_units=32, batch_size=64, updates_per_step=1 / 16, replay_megabytes=16)
    section = AgentSettings(**{**sizes, "optimizer": "adam", "algo": name, **settings})  # type: ignore[arg-type]
    specs = [EnvSpec("signs", "other", vector_size=2, **action) for action in ACTIONS.values()]
    specs = [spec for spec in specs if kind.takes(spec.action)]
    lone = EnvSpec("signs", "other", vector_size=2, **MASKED_CHOICE)
    if kind.takes(lone.action) and not any(spec.masked for spec in specs):
        specs.append(lone)
    for spec in specs:
        rng = np.random.default_rng(0)
        with contextlib.ExitStack() as stack:
            learner, player = kind(spec, section, seed=1), policy_named(name)(spec, section, seed=2)
            for part in (learner, player):
                stack.callback(part.close)
            learner.observe(_random_steps(spec, rng, ENVS, 2))  # random play, without rewards
            for _ in range(rounds):
                steps = _played(learner.explore, spec, rng)
                learner.observe(steps.with_rewards(None) if kind.replays else steps)
                metrics = learner.learn(section.lr, [_Signs()] if kind.replays else [])
                _require(np.isfinite([*metrics.values()]).all(), f"Its figures are {metrics}.")
            player.load(Bundle.from_bytes(Bundle({}, learner.state()).to_bytes()).arrays)
            for what, act in (("It", learner.act), ("Its saved policy", player.act)):
                right = np.mean(_Signs()(_played(act, spec, rng).transitions()))
                _require(
                    right > 0.8, f"{what} is right at {right:.0%} of steps, with {spec.action}."
                )
