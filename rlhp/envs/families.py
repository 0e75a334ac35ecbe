"""How each kind of environment is recognised, started and read, as rows of a table."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from rlhp.config import EnvSettings
from rlhp.core.memory import Memory
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec, Frames
from rlhp.core.trajectory import Trajectory
from rlhp.envs import gyms, moving_dot, spaces
from rlhp.envs.atari import emulator
from rlhp.envs.atari.instructions import INSTRUCTIONS
from rlhp.envs.atari.screens import ScreenReader
from rlhp.envs.base import Launch, VecEnv
from rlhp.envs.gyms import registry
from rlhp.envs.player import Player
from rlhp.envs.remembering import Remembering
from rlhp.envs.workers import WorkerEnv
from rlhp.system.errors import RunError, UsageError
from rlhp.system.printing import counted

log = logging.getLogger(__name__)
RECORDED = "recorded"  # the kind of a run that has episodes and no simulator
TRIAL_STEPS = 10
MAX_TRIALS = 10  # of one whose pictures are blank at first


def _shown_as_seen(frames: Frames) -> list[np.ndarray] | None:
    if "image" not in frames:
        return None
    return list(frames["image"][..., np.s_[:3] if frames["image"].shape[-1] == 3 else 0])


@dataclass(frozen=True)
class Family:
    """`find` gives the spec of one of ours, or None. `reader` gives what encodes observations that
    come from outside, and `redraw` makes pictures for frames that were not filmed, if it can.
    With `unit_rewards`, what a learner gets is -1, 0 or 1, and needs no scaling. `instructions`
    tells labellers what is good in an environment of that name, if that is known."""

    start: Callable[[EnvSpec, Launch], VecEnv]
    find: Callable[[str], EnvSpec | None] = lambda name: None
    reader: Callable[[EnvSpec], Any] = spaces.Observations.of
    redraw: Callable[[Frames], list[np.ndarray] | None] = _shown_as_seen
    unit_rewards: bool = False
    instructions: Callable[[str], str] = lambda name: ""


def _with_plain_spaces(spec: EnvSpec) -> EnvSpec:
    part = {"path": [], "nest": [], "dtype": "float32", "low": [None], "high": [None]}
    choice = {"kind": "Discrete", "shape": [], "sizes": [spec.n_actions], "first": [0]}
    described = {
        "observation": [{**part, "kind": "Box", "shape": [spec.vector_size]}],
        "action": [{"path": [], "nest": [], "dtype": "int64", **choice}],
    }
    return dataclasses.replace(spec, spaces=described)


def _find_dot(name: str) -> EnvSpec | None:
    return _with_plain_spaces(moving_dot.SPEC) if name in moving_dot.NAMES else None


def _find_game(name: str) -> EnvSpec | None:
    game = emulator.canonical_name(name)
    return _with_plain_spaces(emulator.AtariGame(game, 0).spec) if game else None


def _start_gym(
    name: str, kwargs: Any, keys: Any, like: EnvSpec | None, launch: Launch
) -> WorkerEnv:
    about = name, registry.known_only_here(name), kwargs, keys, like, launch.pictures
    return WorkerEnv(functools.partial(gyms.start, *about), launch, like.copies if like else 0)


def _no_simulator(spec: EnvSpec, launch: Launch) -> VecEnv:
    raise UsageError(f"{spec.name} is a set of recorded episodes, with no simulator to act in.")


FAMILIES = {
    moving_dot.SPEC.kind: Family(
        lambda spec, launch: moving_dot.MovingDot(launch.n_envs, launch.seed, launch.stagger),
        _find_dot,
        redraw=moving_dot.redraw,
        instructions=lambda name: moving_dot.INSTRUCTIONS,
        unit_rewards=True,
    ),
    "atari": Family(
        lambda spec, launch: WorkerEnv(
            functools.partial(emulator.AtariGame, spec.name, like=spec), launch
        ),
        _find_game,
        ScreenReader,
        unit_rewards=True,
        instructions=lambda name: INSTRUCTIONS.get(emulator.rom_of(name), ""),
    ),
    gyms.KIND: Family(
        lambda spec, launch: _start_gym(
            spec.name, spec.kwargs, spec.spaces.get("keys", ()), spec, launch
        )
    ),
    RECORDED: Family(
        _no_simulator, reader=functools.partial(spaces.Observations.of, any_size=True)
    ),
}


def find(settings: EnvSettings, pictures: bool = False) -> EnvSpec:
    """Return an environment's spec, or say what is wrong with it.

    One that is not ours is tried for a few steps, and with `pictures` its rendering too.
    """
    name, kwargs = settings.env, settings.env_kwargs or {}
    keys = settings.observed
    ours = (family.find(name) for family in FAMILIES.values())
    spec = None if registry.is_users_own(name) else next(filter(None, ours), None)
    if spec and (kwargs or keys):
        raise UsageError(f"{spec.name} takes neither --env_kwargs nor --observation_keys.")
    if spec:
        return spec
    launch, rng = Launch(1, 0, pictures, settings.env_timeout), np.random.default_rng(0)
    try:
        with contextlib.closing(_start_gym(name, kwargs, keys, None, launch)) as env:
            player, film = Player([env]), lambda *_: np.array([pictures])
            colours = set()
            for _ in range(MAX_TRIALS):
                _, taken = player.play(lambda _: env.spec.action.sample(rng, 1), TRIAL_STEPS, film)
                for picture in taken.values():
                    colours |= {tuple(edge(picture, axis=(0, 1))) for edge in (np.min, np.max)}
                if len(colours) != 1:
                    return env.found()
            raise RunError(
                f"All its pictures in {MAX_TRIALS * TRIAL_STEPS} steps are blank, so people would "
                "have nothing to judge. Check that render() draws on this machine, which may have "
                "no display."
            )
    except RunError as error:
        raise UsageError(f"{name} failed its check before training. {error}") from None


def make(spec: EnvSpec, n_envs: int, seed: int, *how: Any, **more: Any) -> VecEnv:
    """Start `n_envs` copies; the arguments are those of `Launch`."""
    seed %= 2**31 - n_envs  # the emulator takes a 32-bit seed
    env = FAMILIES[spec.kind].start(spec.bare, Launch(n_envs, seed, *how, **more))
    return Remembering(env, spec) if spec.memory or spec.pays else env


class Survey(Part):
    """The random play that lays a memory out."""

    ENVS, STEPS, HOLD = 4, 300, 8
    MOST_ENVS = 64  # of a vector environment


def with_memory(spec: EnvSpec, timeout: float) -> EnvSpec:
    """It is laid out by some random play, in which each action is held for a while. That is the same
    play in every run, so that runs of one environment can share labels, rewards and policies."""
    if spec.image_shape or spec.vector_size > Memory.MOST_FEATURES:
        return spec
    # A copy must play long enough to get through an episode, so more copies would save no time.
    rng, count = np.random.default_rng(0), min(spec.copies, Survey.MOST_ENVS) or Survey.ENVS
    actions = spec.action.sample(rng, count)

    def act(_: Frames) -> np.ndarray:
        changes = rng.random(count) < 1 / Survey.HOLD
        actions[changes] = spec.action.sample(rng, int(changes.sum()))
        return actions.copy()

    text = "Playing %d random steps in %d copies, to find the range of each feature."
    log.info(text, Survey.STEPS, count)
    with contextlib.closing(make(spec, count, 0, timeout=timeout)) as env:
        player, steps = Player([env]), counted(range(Survey.STEPS), Survey.STEPS, "Random step")
        return Memory.added_to(spec, Trajectory.in_turn([player.play(act, 1)[0] for _ in steps]))


def redraw(spec: EnvSpec, frames: Frames) -> list[np.ndarray] | None:
    """A picture for each of `[steps, ...]` frames that were not filmed, where they allow that."""
    return FAMILIES[spec.kind].redraw(frames)


def reader(spec: EnvSpec) -> Any:
    """Its `encode` turns one of the environment's own observations into a frame."""
    return FAMILIES[spec.kind].reader(spec)
