"""Small real inputs for the tests."""

import dataclasses
import types

import numpy as np

from rlhp import envs
from rlhp.config import AgentSettings, EnvSettings, LabelSettings, RewardSettings, presets
from rlhp.core import specs
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.envs import moving_dot
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.choosing import chooser_named
from rlhp.feedback.clips import Clip
from rlhp.feedback.schedule import Lesson
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.model import Architecture
from rlhp.reward.network.loss import Batch

DOT = moving_dot.SPEC
PONG = EnvSpec("PongNoFrameskip-v4", "atari", 6, image_shape=(84, 84, 1))
SMALL_PONG = PONG.with_frames(42, 3)
PLAIN = {"dropout": 0.0, "batchnorm": False, "reward_predictor_learning_rate": 1e-3}
LESSON = Lesson(step=0, known=0, first=0, pairs=0, focus=0, usual_steps=1, usual_labels=1)


def spec_of(name, pictures=False, timeout=60):
    return envs.find(EnvSettings(name, env_timeout=timeout), pictures)


def config_for(spec=DOT, **given):
    return presets.resolve(given, spec)


def chooser_for(store, **given):
    settings, answers = LabelSettings(**given), AnswerModel(Habits(slips=0.1))
    return chooser_named(settings.pair_selection)(
        store, settings, answers, np.random.default_rng(0)
    )


def batch_of(ensemble, clips, choices, habits=Habits(slips=0.05)):  # noqa: B008
    answers, labels = AnswerModel(habits), [types.SimpleNamespace(choice=x) for x in choices]
    rows, weights = (
        specs.join([*map(ensemble.rows_of, clips)]),
        np.ones((len(clips), len(clips[0]))),
    )
    return Batch(rows, weights, answers.targets(labels), answers.habits_of(choices))


def agent_settings(**given):
    return AgentSettings(**{"optimizer": "adam", "replay_megabytes": 16, **given})


def reward_settings(**given):
    return RewardSettings(**{**PLAIN, **given})


def architecture(spec, stored=(), **given):
    """`stored` has what only the networks of older formats have."""
    return dataclasses.replace(Architecture.of(reward_settings(**given), spec), **dict(stored))


def fitted(trainer, lesson=LESSON, step=0):
    list(trainer.fit(lesson, step))
    return trainer


def random_frames(spec, rng, *leading):
    frames = spec.empty_frames(*leading)
    for part, array in frames.items():
        array[:] = rng.uniform(*((0, 255) if part == "image" else (-0.95, 0.95)), array.shape)
    return frames


def random_steps(spec, rng, runs=1, steps=5, end_chance=0.0):
    """Its true reward is the first feature of the vector that was acted on, if there is one."""
    frames = random_frames(spec, rng, runs, steps + spec.stack)
    rewards = (
        frames["vector"][:, -steps - 1 : -1, 0]
        if spec.vector_size
        else rng.normal(size=(runs, steps))
    )
    actions = spec.action.sample(rng, runs * steps).reshape(runs, steps, *spec.action.shape)
    terminated, truncated = rng.random((2, runs, steps)) < end_chance
    final = random_frames(spec, rng, np.count_nonzero(terminated | truncated))
    return Trajectory(frames, actions, terminated, truncated, final, rewards.astype(np.float32))


def random_clip(spec, rng, steps=5, step=0, end_chance=0.0):
    return Clip(random_steps(spec, rng, 1, steps, end_chance), step=step)


def labelled_store(folder, count, spec=DOT, steps=5, worth=lambda clip: clip.rewards.sum()):
    folder.mkdir(exist_ok=True)
    return add_labels(LabelStore.create(folder, spec, steps, durable=False), count, worth)


def add_labels(store, count, worth):
    rng, spec, steps = np.random.default_rng(store.n_labels), store.spec, store.clip_steps
    with store.transaction():
        for _ in range(count):
            clips = [random_clip(spec, rng, steps) for _ in range(2)]
            choice = "left" if worth(clips[0]) > worth(clips[1]) else "right"
            store.put_label(store.add_pair(*store.add_clips(clips)).pair_id, choice, "synthetic")
    return store


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
