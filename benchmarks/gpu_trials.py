"""`python -m benchmarks.gpu_trials DEVICE [WORD...]`: put each learner and each reward through the same work
on that device and on the CPU. Print a line of JSON for each, or for those whose names hold a word."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import json
import statistics
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np

from rlhp.system import runtime

if __name__ == "__main__":
    runtime.owns_process = True
    runtime.load_tensorflow()

from benchmarks.harness import PONG
from rlhp import envs
from rlhp.agents.learners import LEARNERS
from rlhp.config import AgentSettings, Config, EnvSettings, RewardSettings, presets
from rlhp.core.bundle import Arrays
from rlhp.core.specs import EnvSpec, select
from rlhp.core.trajectory import Trajectory
from rlhp.envs.player import Player
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.encoded.encoder import FRAMES_AT_ONCE, Encoder
from rlhp.reward.kinds import make_trainer
from rlhp.system.errors import UsageError

RUNS, STEPS = 32, 64  # that all the work is cut from
SECONDS, LEAST_TURNS = 0.4, 3  # of timing, for each piece of work on each device
HUNG_SECONDS = 300  # in one trial
BODY = EnvSpec("body", "other", 6, vector_size=17, continuous=True)
CHOICES = EnvSpec("choices", "other", 4, vector_size=8)
CAMERA = EnvSpec("camera", "recorded", 0, (168, 168, 3), stack=1)


@functools.lru_cache(None)
def experience(spec: EnvSpec) -> Trajectory:
    """Random play of a game, since noise would change every patch of a frame; or else random vectors."""
    rng = np.random.default_rng(0)
    if spec.image_shape:
        with contextlib.closing(envs.make(spec, RUNS, 0)) as games:
            steps, _ = Player([games]).play(lambda _: spec.action.sample(rng, RUNS), STEPS)
        return steps.with_rewards(rng.normal(0, 0.1, (RUNS, STEPS)).astype(np.float32))
    vectors = rng.standard_normal((RUNS, STEPS + spec.stack, spec.vector_size), np.float32)
    actions = spec.action.sample(rng, RUNS * STEPS).reshape(RUNS, STEPS, *spec.action.shape)
    never = np.zeros((RUNS, STEPS), bool)
    frames, final = {"vector": vectors}, spec.empty_frames(0)
    return Trajectory(frames, actions, never, never, final, vectors[:, :STEPS, 0])


def configured(spec: EnvSpec, given: dict[str, Any]) -> tuple[EnvSpec, Config]:
    config = presets.resolve(given, spec)
    if spec.image_shape:
        spec = spec.with_frames(config.frame_size, config.frame_stack).coloured(config.colour)
    return spec, config


def difference(found: Any, expected: Any) -> float:
    """Over the size of what was expected."""
    found, expected = (np.asarray(x, np.float64) for x in (found, expected))
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def change(before: Arrays, after: Arrays) -> np.ndarray:
    """Of the kernels, in one vector."""
    return np.concatenate([(after[x] - before[x]).ravel() for x in before if x.endswith("kernel")])


def milliseconds(work: Callable[[], Any]) -> float:
    """The median, after turns in which TensorFlow plans the work."""
    work(), work()
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < LEAST_TURNS:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


class Learning:
    """A turn is one rollout: choosing its actions, and learning from it."""

    def __init__(self, spec: EnvSpec, given: dict[str, Any], device: Any) -> None:
        # A2C would otherwise apply its updates a turn later on a card.
        spec, self._config = configured(spec, {"overlap": "never", **given})
        config, steps = self._config, experience(spec)
        runs = [steps.cut(run, 0, config.n_steps) for run in range(config.n_envs)]
        self._rollout = Trajectory.side_by_side(runs)
        self.model = LEARNERS[config.algo](spec, config.section(AgentSettings), device, 0)

    def turn(self) -> None:
        for step in range(self._rollout.steps):
            self.model.explore(select(self._rollout.stacks(), np.s_[:, step]))
        self.model.observe(self._rollout)
        self.model.learn(self._config.lr)

    def outputs(self) -> np.ndarray:
        seen = select(self._rollout.stacks(), np.s_[:, 0])
        return self.model.run_rows([self.model.typical], self.model.inputs, seen)[0]


class Fitting:
    """A turn is one batch of pairs for every member."""

    def __init__(self, spec: EnvSpec, given: dict[str, Any], device: Any, folder: Path) -> None:
        # Each kind of device draws its own dropout.
        spec, config = configured(spec, {"reward_model": "network", "dropout": 0.0, **given})
        steps = experience(spec)
        self._clips = [Clip(steps.cut(run, 0, config.clip_steps)) for run in range(RUNS)]
        store = LabelStore.create(
            Path(tempfile.mkdtemp(dir=folder)), spec, config.clip_steps, durable=False
        )
        ids = store.add_clips(self._clips)
        for index, pair in enumerate(zip(ids[::2], ids[1::2])):
            choice = ("left", "right", "equal")[index % 3]
            store.put_label(store.add_pair(*pair).pair_id, choice, "synthetic")
        trainer: Any = make_trainer(store, config.section(RewardSettings), device=device)
        self.model, self.turn = trainer.ensemble, trainer.train_batch

    def outputs(self) -> np.ndarray:
        return self.model.clip_rewards(self._clips[:4])


def training_trial(make: Callable[[Any], Learning | Fitting], device: Any) -> dict[str, float]:
    """From the same weights, both take turns up to their first update. Then the device is given the CPU's
    state, as in a resumed run, and their outputs are compared."""
    tried, cpu = make(device), make("cpu")
    with contextlib.closing(tried.model), contextlib.closing(cpu.model):
        first = cpu.model.state()
        for _ in range(200):  # a replay must fill first
            tried.turn(), cpu.turn()
            expected = change(first, cpu.model.state())
            if expected.any():
                break
        found = {"update": difference(change(first, tried.model.state()), expected)}
        tried.model.load(cpu.model.state())
        found["outputs"] = difference(tried.outputs(), cpu.outputs())
        for name, side in (("device_ms", tried), ("cpu_ms", cpu)):
            found[name] = milliseconds(side.turn)
            side.model.state()  # waits for a learner that works beside its acting
    return found


def encoder_trial(device: Any) -> dict[str, float]:
    """A turn is one batch of frames. It has no figures without the extra and its weights."""
    try:
        tried, cpu = Encoder(CAMERA, device), Encoder(CAMERA, "cpu")
    except UsageError as error:
        print(error, file=sys.stderr)
        return {}
    shape = FRAMES_AT_ONCE, *CAMERA.image_shape
    frames = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    with contextlib.closing(tried), contextlib.closing(cpu):
        return {
            "outputs": difference(tried(frames), cpu(frames)),
            "device_ms": milliseconds(lambda: tried(frames)),
            "cpu_ms": milliseconds(lambda: cpu(frames)),
        }


def trials(folder: Path) -> Iterator[tuple[str, Callable[[Any], dict[str, float]]]]:
    """Each with its preset's settings. The linear reward and that for images are left out, since they use no device."""
    game = envs.find(EnvSettings(PONG))

    def learner(spec: EnvSpec, **given: Any) -> Any:
        return functools.partial(training_trial, functools.partial(Learning, spec, given))

    def reward(spec: EnvSpec, **given: Any) -> Any:
        return functools.partial(training_trial, lambda at: Fitting(spec, given, at, folder))

    for algo in LEARNERS:
        yield f"{algo}, images", learner(game, algo=algo)
        yield f"{algo}, vectors", learner(BODY if algo in ("sac", "ppo") else CHOICES, algo=algo)
    yield "a2c, the paper's images", learner(game, preset="paper")
    yield "sac, vectors, 256 units", learner(BODY, hidden_units=256, batch_size=256)
    yield "reward, the paper's images", reward(game, preset="paper")
    yield "reward, vectors", reward(BODY)
    yield "reward, encoder", encoder_trial


def main(name: str, *words: str) -> None:
    device = runtime.choose_device(name)
    with tempfile.TemporaryDirectory() as folder:
        for title, trial in trials(Path(folder)):
            if words and not any(word in title for word in words):
                continue
            faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
            try:
                found = trial(device)
            except Exception:  # one fault must not hide the others
                traceback.print_exc()
                found = {"failures": 1}
            print(json.dumps({"name": title, **found}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
