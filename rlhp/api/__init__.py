"""The Python API: each mode's twin, and the use of what a run has learned. See docs/api.md."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable, Union

import numpy as np

from rlhp.analysis import evaluation
from rlhp.api.background import Training
from rlhp.api.live import LiveReward as LiveReward
from rlhp.api.preferences import Preference as Preference
from rlhp.api.preferences import Preferences
from rlhp.api.settings import as_flags
from rlhp.cluster.launch import launch
from rlhp.cluster.task import find_task
from rlhp.config import WITH_PREFERENCES
from rlhp.core.progress import read_curves
from rlhp.core.specs import Frames
from rlhp.envs.gyms import masks
from rlhp.export import wrapper
from rlhp.export.batches import BatchReader
from rlhp.export.translator import Translator
from rlhp.feedback import label_export
from rlhp.feedback.clips import Clip as Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers import into_run
from rlhp.run import checkpoints, kept, plan
from rlhp.run import folder as folders
from rlhp.run.metadata import with_config_file
from rlhp.system import runtime, user_code
from rlhp.system.errors import RunError, UsageError
from rlhp.teaching.stored import Fitter
from rlhp.training import preflight

Place = Union[str, "os.PathLike[str]"]
Env = Union[str, Callable[..., Any], None]


def train(env: Env = None, mode: str | None = None, **settings: Any) -> Run:
    """Do what the command does; `settings` are its flags. `env` and `teacher` may be functions.

    Raises `UsageError` before training and `RunError` during it. After Ctrl-C the run is saved, and
    `KeyboardInterrupt` is raised.
    """
    return _launch(_planned(env, mode, settings))


def start(env: Env = None, mode: str | None = None, **settings: Any) -> Training:
    """As `train`, but it returns once the run has begun. A notebook shows its page and its progress."""
    return Training(_planned(env, mode, settings), Run)


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _planned(env: Env, mode: str | None, settings: dict[str, Any]) -> plan.Plan:
    config = {"config": settings.pop("config")} if "config" in settings else {}
    given = with_config_file({**config, **as_flags({**settings, **_given(env=env, mode=mode)})})
    return preflight.new_run({"mode": WITH_PREFERENCES, **given})


def import_episodes(
    source: Place,
    folder: Place,
    fps: float | None = None,
    draw: Callable[[Any, Any], Any] | str | None = None,
    **settings: Any,
) -> Run:
    """Make a run with no simulator from recorded episodes, or add them to such a run.

    `draw(observation, action)` gives the picture that people see of a step.
    """
    function = user_code.find(draw) if isinstance(draw, str) else draw
    into_run.import_episodes(os.fspath(source), Path(folder), as_flags(settings), fps, function)
    return Run(folder)


def study(file: Place, log_dir: Place, jobs: int = 1, episodes: int | None = None) -> list[Run]:
    """Run a config file in which lists span a grid. Called again, it carries on."""
    from rlhp.analysis import study

    return [Run(folder) for folder in study.study(Path(file), Path(log_dir), jobs, episodes)]


def compare(
    *places: Place | Run, episodes: int | None = None, output: Place | None = None
) -> dict[str, Any]:
    """The table of some runs or studies, under `rows`; it also writes a CSV file and a plot."""
    from rlhp.analysis import comparison

    paths = [place.folder if isinstance(place, Run) else Path(place) for place in places]
    return comparison.compare(paths, episodes, Path(output) if output else None)


def _launch(planned: plan.Plan) -> Run:
    summary = launch(planned, find_task(vars(planned.config)))
    if summary["status"] == "interrupted":
        raise KeyboardInterrupt
    if summary["status"] == "failed":
        raise RunError(summary.get("error", "The run failed; its message is above."))
    return Run(planned.folder)


class Agent:
    """A saved policy, acting on one environment's own observations."""

    def __init__(self, policy: Any, env: Any) -> None:
        self._policy, self._translator = policy, Translator(policy.spec, env)
        self._action, self._ask_for_mask = None, masks.method_of(env)

    def reset(self) -> None:
        """Forget the frames seen so far; call it when an episode starts."""
        self._translator.forget()

    def act(self, observation: Any, deterministic: bool = False, info: Any = None) -> Any:
        """Choices are drawn by their chances or, if `deterministic`, the likeliest are taken. They keep
        to the action mask in the `info` that came with the observation, or else to `env`'s."""
        policy, actions = self._policy, self._translator.actions
        mask = self._mask(info) if policy.spec.masked else {}
        self._translator.see(observation, self._action)
        seen = {**self._translator.frames, **mask}
        chosen = (policy.likeliest if deterministic else policy.act)(seen)
        self._action = actions.decode(actions.spec.made_legal(chosen, seen, policy.rng)[0])
        return self._action

    def _mask(self, info: Any) -> Frames:
        given, actions = masks.given_by(info, self._ask_for_mask), self._translator.actions
        if given is None and info is None:
            raise UsageError(
                "This policy learned to choose among legal actions. Call act(observation, info=info), "
                "with the info that has the action mask."
            )
        legal = masks.for_policy(given, actions)
        return {"mask": np.tile(legal, (1, self._policy.spec.stack, 1))}


class Run:
    """A run's folder. Reading labels needs no TensorFlow. `env` says where the environment is now."""

    def __init__(self, folder: Place, env: Env = None) -> None:
        self.folder, self._named = Path(folder), as_flags(_given(env=env))
        self.config, self.spec = folders.read_config(self.folder)
        self._rewards: dict[str | None, tuple[Any, BatchReader]] = {}  # by task, as last loaded

    @property
    def summary(self) -> dict[str, Any] | None:
        """What `summary.json` holds; None while the run is going, or after it was killed."""
        return folders.read_summary(self.folder)

    def preferences(self) -> Preferences:
        """Every label with its two clips, oldest first."""
        return Preferences(self.folder)

    def curves(self) -> dict[str, np.ndarray]:
        """By column: `step`, `time`, and each curve, which is NaN where it had no value yet."""
        points = read_curves(self.folder)
        names = dict.fromkeys(name for point in points for name in point)
        return {name: np.array([point.get(name, np.nan) for point in points]) for name in names}

    def resume(self, new_goal: bool = False, keep_all_labels: bool = False, **changes: Any) -> Run:
        self._rewards, goal = {}, {"new_goal": new_goal, "keep_all_labels": keep_all_labels}
        given = {**self._named, **as_flags(changes), **goal}
        return _launch(preflight.resumed_run(self.folder, given))

    def go_back(self, lesson: int | None = None) -> int:
        """To the policy and the reward of that lesson, or of the one before. Returns its number."""
        return kept.go_back(self.folder, lesson)

    def evaluate(
        self,
        episodes: int = 100,
        video: Place | None = None,
        seed: int = 0,
        env: Env = None,
        policy: Callable[[Any], Any] | str | None = None,
        max_steps: int = evaluation.MAX_STEPS,
    ) -> dict[str, Any]:
        """`policy` is a controller of your own, a function of one observation, to be scored too."""
        named = {**self._named, **as_flags({"seed": seed, **_given(env=env)})}
        named.update(policy=policy, max_steps=int(max_steps))
        file = Path(video) if video else None
        return evaluation.evaluate(self.folder, int(episodes), file, **named)

    def label(self, **settings: Any) -> None:
        """Serve the page for the stored clips, until Done is pressed there, or Ctrl-C."""
        from rlhp.training.browsing import browse

        self._rewards = {}
        browse(self.folder, as_flags(settings))

    def export_prefs(self, file: Place) -> int:
        with LabelStore(self.folder, read_only=True) as store:
            return label_export.export(store, Path(file))

    def import_prefs(self, file: Place) -> dict[str, int]:
        """Return how many answers were `added`, `changed`, and `known` already."""
        self._rewards = {}
        return into_run.import_prefs(self.folder, Path(file))

    def inspect(self) -> dict[str, Any]:
        """Write `report.html`, and return its figures."""
        from rlhp.analysis import inspection

        return inspection.inspect(self.folder)

    def score(
        self, source: Place, file: Place | None = None, per_step: bool = False, device: str = "cpu"
    ) -> dict[str, np.ndarray]:
        """Score whatever `import_episodes` takes. Return the table by column, and write it to `file`."""
        from rlhp.analysis import scoring

        path, self._rewards = None if file is None else Path(file), {}
        return scoring.score(self.folder, os.fspath(source), path, per_step, device, **self._named)

    def export(self, folder: Place) -> list[Path]:
        """Write `reward.onnx` and `policy.onnx`, as far as the run has them."""
        from rlhp.export import onnx_files

        self._rewards = {}
        return onnx_files.export(self.folder, Path(folder))

    def policy(self, env: Any, device: str = "cpu", seed: int = 0) -> Agent:
        """The newest policy, for an environment with the spaces of `env`."""
        checkpoints.require_some(self.folder, checkpoints.POLICY)
        runtime.load_tensorflow()
        from rlhp.run import saved

        policy, _ = saved.load_policy(self.folder, runtime.choose_device(device), int(seed))
        return Agent(policy, env)

    def reward(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        terminated: Any = None,
        task: str | None = None,
        memory: Any = None,
        rewards: Any = None,
    ) -> np.ndarray:
        """Each member's reward for a batch of steps, `[members, batch]`. The reward is their mean.

        A step that is `terminated` also gets what its ending is worth. Recordings of several tasks
        need the `task`'s text, and a reward that reads the past needs each step's `memory`. One with
        `base_reward="env"` needs the environment's own `rewards`.
        """
        if task not in self._rewards:
            reader = BatchReader(plan.spec_of(self.folder, self._named))
            self._rewards[task] = self._reward("cpu", task), reader
        model, reader = self._rewards[task]
        steps = observations, actions, next_observations, terminated
        return model.members(reader(*steps, memory, bool(model.recalled), rewards))[:, :, 0]

    def memory(self, observations: Any, actions: Any) -> np.ndarray:
        """What `reward` needs of the past before each of an episode's T steps, from its T + 1
        observations. It has no columns in a run without a memory."""
        episode = BatchReader(plan.spec_of(self.folder, self._named)).episode(
            observations, actions, None, False
        )
        return episode.frames.get("memory", np.zeros((1, episode.steps + 1, 0)))[0, :-1]

    def wrap(
        self, env: Any, endless: bool | None = None, device: str = "cpu", task: str | None = None
    ) -> Any:
        """`env` with the learned reward in place of its own, which moves to `info["true_reward"]`.

        If `endless`, the wrapper resets a terminated episode itself, and ends episodes only by the time
        limit. By default it does so only for a reward that has not learned what an ending is worth.
        """
        reward = self._reward(device, task)
        endless = not reward.architecture.knows_endings if endless is None else endless
        return wrapper.with_reward(env, self.spec, reward, endless)

    def _reward(self, device: str, task: str | None) -> Any:
        checkpoint = Fitter(self.folder, device).rewards().named(task)
        runtime.load_tensorflow()
        from rlhp.run import saved

        return saved.load_reward(self.folder, runtime.choose_device(device), checkpoint)
