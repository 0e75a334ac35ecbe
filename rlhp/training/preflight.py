"""Check all that a new or a resumed run asks for, and make its plan. Nothing is written here."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import math
from pathlib import Path
from typing import Any, Callable, Iterable

from rlhp import envs
from rlhp.config import (
    ARCHITECTURE,
    ENCODER,
    GATHER,
    POLICY_ARCHITECTURE,
    PRETRAIN,
    WITH_PREFERENCES,
    ChartSettings,
    Config,
    EnvSettings,
    LabelSettings,
    RewardSettings,
    TeacherSettings,
    check_setting,
    like,
    presets,
)
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.envs import spaces
from rlhp.feedback.collector import NO_BUDGET
from rlhp.feedback.showing import naming
from rlhp.feedback.store.label_store import LabelStore
from rlhp.importers import into_run
from rlhp.importers.loading import Loaded, labels_in
from rlhp.reward import given as given_rewards
from rlhp.reward.kinds import trainer_named
from rlhp.run import checkpoints
from rlhp.run import folder as folders
from rlhp.run.metadata import INHERITED, Metadata, over
from rlhp.run.plan import Beginning, Plan, existing_run, found_again
from rlhp.system import user_code
from rlhp.system.commands import command
from rlhp.system.errors import UsageError
from rlhp.training import lessons, parts
from rlhp.training.status.next_steps import ways_on

log = logging.getLogger(__name__)
GOAL_FLAGS = ("new_goal", "keep_all_labels")
_STORED_WITH_DATA = ("mode", "frame_size", "frame_stack", "colour", "clip_steps", "demos", "memory")
_TOLD = ("instructions", *vars(ChartSettings()))  # what labellers are told
_KEPT_WHEN_LIVE = ("frame_size", "frame_stack", "colour", "clip_steps", "reward_std", *_TOLD)
_LIVE_SETTINGS = {
    *("seed", "device", "threads", "debug", "million_timesteps", "test_mode"),
    *("observation_keys", "frame_size", "frame_stack", "colour", "host", "port", *_TOLD),
    *(name for kind in (LabelSettings, TeacherSettings, RewardSettings) for name in vars(kind())),
} - {"run_ahead", "memory", "stops_early", "last_prefs"}


def trying_pictures(find: Callable[[bool], EnvSpec], wanted: bool) -> tuple[EnvSpec, str]:
    """The spec, and why there are no pictures if they are `wanted` and nothing else is amiss."""
    try:
        return find(wanted), ""
    except UsageError as error:
        if not wanted:
            raise
        cause = str(error).split(" failed its check before training. ", 1)[-1]
    return find(False), cause


def _without_pictures(metadata: Metadata, cause: str) -> Metadata:
    if not cause:
        return metadata
    shown = "the observed images" if metadata.spec.image_shape else "charts"
    if "render() raised NotImplementedError" in cause:
        log.info("%s draws nothing, so the page shows %s.", metadata.spec.name, shown)
    else:
        log.warning("The page shows %s of %s. %s", shown, metadata.spec.name, cause)
    return metadata.with_settings(pictures=False)


def _find(given: dict[str, Any]) -> tuple[EnvSpec, str]:
    """As `trying_pictures`."""
    for name, value in given.items():
        check_setting(name, value)
    mode = given.get("mode", WITH_PREFERENCES)
    if mode == PRETRAIN and "env" not in given and given.get("load_prefs_dir"):
        with labels_in(given["load_prefs_dir"]) as store:
            if store.spec.n_actions or store.spec.kind == envs.RECORDED:
                return store.spec, ""
        raise UsageError("The original's labels do not say which game they are of. Name it as ENV.")
    asks = mode in (WITH_PREFERENCES, GATHER) and given.get("n_prefs") != 0
    asks = asks and not given.get("synthetic_prefs", "teacher" in given)
    is_filmed = (asks or given.get("render_episodes", False)) and given.get("job") != "ps"
    named = {name: given[name] for name in vars(EnvSettings()) if name in given}
    find = functools.partial(envs.find, EnvSettings(**named))
    return trying_pictures(find, is_filmed and given.get("pictures", True))


def _resolve(given: dict[str, Any], spec: EnvSpec) -> Metadata:
    known = {
        "instructions": envs.FAMILIES[spec.kind].instructions(spec.name),
        "env_kwargs": spec.kwargs or None,
        "observation_keys": ",".join(spec.spaces.get("keys", ())) or None,
    }
    config = presets.resolve({**known, **given, "env": spec.name}, spec)
    spec = dataclasses.replace(spec, pays=config.base_reward == given_rewards.ENV)
    return Metadata(
        config, spec.with_frames(config.frame_size, config.frame_stack).coloured(config.colour)
    )


def in_effect(given: dict[str, Any], optional: Iterable[str]) -> dict[str, Any]:
    """Without those of the `optional` settings that nothing in such a run would read."""
    metadata = _resolve(given, _find(given)[0])
    idle = set(optional) - parts.settings_read(metadata.config, metadata.spec)
    return {name: value for name, value in given.items() if name not in idle}


def _named(given: dict[str, Any]) -> dict[str, Any]:
    named = {name: value for name, value in given.items() if name != INHERITED}
    return in_effect(named, given[INHERITED]) if INHERITED in given else named


def without_folder(given: dict[str, Any]) -> Plan:
    """The plan of a ps or a2c task, which loads and writes nothing."""
    given = _named(given)
    return Plan(Path(), _resolve(given, _find(given)[0]))


def new_run(given: dict[str, Any]) -> Plan:
    """`given` holds the settings that the user named. Nothing is written."""
    given = _named(given)
    spec, unfilmed = _find(given)
    loaded = Loaded.named_in(given, spec)
    spec, settings = loaded.seen(spec), {**_with_loaded_labels(given), **given, **loaded.fixed}
    metadata = _resolve(settings, spec)
    metadata = _resolve({**settings, "algo": loaded.learner_for(metadata.config.algo)}, spec)
    config = loaded.counted(metadata.config)
    metadata = _checked(Metadata(config, metadata.spec), given)
    naming.require_fit(spec, loaded.labels.meta if loaded.labels else {}, config)
    metadata = _without_pictures(metadata, unfilmed)
    if config.mode == WITH_PREFERENCES and not (config.n_prefs or loaded.reward or config.demos):
        raise UsageError(
            "With --n_prefs 0 there is nothing to learn a reward from. Give --load_prefs_dir or "
            "--load_reward_predictor_ckpt_dir as well."
        )
    if config.demos and config.mode == PRETRAIN:
        raise UsageError(
            f"--demos needs a policy or an environment to act in, which {PRETRAIN} has not."
        )
    plan = Plan(folders.choose(config), metadata)
    folders.settle(plan.folder)
    if _is_a_restarted_task(plan):
        return existing_run(plan.folder, {})
    folders.require_free(plan.folder, plan.in_place)
    uses_memory = (
        config.has_labels and config.memory and trainer_named(config.reward_model).uses_memory
    )
    if uses_memory and not loaded.sources:
        spec = envs.with_memory(metadata.spec, config.env_timeout)
        metadata = dataclasses.replace(metadata, spec=spec)
    demos = into_run.read_demonstrations(config.demos, metadata.spec) if config.demos else []
    start = Beginning(loaded.labels, loaded.policy, loaded.reward, demos)
    return Plan(plan.folder, metadata, start)


def live_run(
    folder: Path, observation_space: Any, action_space: Any, fps: float, given: dict[str, Any]
) -> tuple[Plan, Config]:
    """For the user's own loop: how the run is stored, and the settings that it is taught by."""
    for name in sorted(set(given) - _LIVE_SETTINGS):
        raise UsageError(
            f"{name} has no effect on a live reward, whose learner is yours. Leave it out."
        )
    if not 0 < fps < math.inf:
        raise UsageError(f"fps must be above 0, not {fps}.")
    keys = EnvSettings(observation_keys=given.get("observation_keys")).observed
    described = spaces.describe(observation_space, action_space, keys)
    spec, kept = spaces.spec_of(naming.LIVE, envs.RECORDED, described, fps=float(fps)), {}
    folders.settle(folder)
    stored = folders.read_metadata(folder) if (folder / folders.CONFIG).exists() else None
    if stored and stored.spec.kind == envs.RECORDED:
        spec.seen_as(stored.spec).require_fit(stored.spec, f"The run in {folder}")
        reward = _own(folder, stored, checkpoints.REWARD)
        _require_changeable(stored.config, given, None, reward)
        kept = {name: getattr(stored.config, name) for name in (*_KEPT_WHEN_LIVE, *ARCHITECTURE)}
        spec = stored.spec
    else:
        folders.require_free(folder, False)
    metadata = _resolve({"reward_std": 1.0, **kept, **given}, spec)
    config = metadata.config
    if config.reward_model == ENCODER:
        raise UsageError("The encoder is too slow for a live reward. Give reward_model='network'.")
    # Its page is always served, and the learner is the user's.
    taught = dataclasses.replace(config, render_episodes=True, algo="ppo", policy_torso="small")
    parts.require_effect(given, taught, metadata.spec)
    parts.require_fit(taught, metadata.spec)
    naming.require_fit(metadata.spec, {}, config)
    constants = {k: x for k, x in parts.constants(config).items() if k not in ("learner", "actor")}
    metadata = dataclasses.replace(metadata, constants=constants)
    if config.asks_people and "n_prefs" not in given:
        config = dataclasses.replace(config, n_prefs=NO_BUDGET)
    return Plan(folder, metadata.with_settings(mode=GATHER), None if kept else Beginning()), config


def _with_loaded_labels(given: dict[str, Any]) -> dict[str, Any]:
    """New labels must answer the question that the loaded ones did, so its instructions and charts
    come along. So does the kind of reward that episodes with images were imported for."""
    source = Path(given.get("load_prefs_dir") or "").expanduser()
    if not given.get("load_prefs_dir") or not (source / folders.CONFIG).is_file():
        return {}
    try:
        config, spec = folders.read_config(source)
    except UsageError:  # the labels are of use without it
        return {}
    settings = {name: getattr(config, name) for name in _TOLD if getattr(config, name)}
    is_kept = spec.kind == envs.RECORDED and spec.image_shape and given.get("mode") == PRETRAIN
    return {**settings, "reward_model": config.reward_model} if is_kept else settings


def _is_a_restarted_task(plan: Plan) -> bool:
    """A scheduler restarts a train task with the same command, which then carries its run on."""
    if plan.config.job != "train" or not (plan.folder / folders.CONFIG).exists():
        return False
    stored = folders.read_metadata(plan.folder)
    first = stored.config
    for change in reversed(stored.changes):
        first = dataclasses.replace(first, **change["before"])
    is_over = (folders.read_summary(plan.folder) or {}).get("status") == "finished"
    return not is_over and plan.config in (first, stored.config)


def _checked(metadata: Metadata, named: Iterable[str]) -> Metadata:
    """With its parts' constants. The user has `named` those settings."""
    config, spec = metadata.config, metadata.spec
    _require_users_code(config)
    parts.require_effect(named, config, spec)
    parts.require_fit(config, spec)
    if like(config.reward_model) == ENCODER:
        into_run.require_footage(spec, config.frame_size)
    return dataclasses.replace(metadata, constants=parts.constants(config))


def _require_users_code(config: Config) -> None:
    if ":" in config.teacher:
        user_code.find(config.teacher)
    for name in ("env", *parts.BUILT_IN, "terms", "base_reward"):
        if user_code.is_importable(getattr(config, name) or ""):
            continue
        problem = f"Another process cannot import the {name}, {getattr(config, name)}"
        if config.cluster != "local":
            raise UsageError(
                f"{problem}, and a cluster's tasks must. Define it at the top of a module."
            )
        way = "`env=` or --env" if name == "env" else f"`{name}=`"
        log.warning("%s. To use this run from one, name it again with %s.", problem, way)


def resumed_run(folder: Path, changes: dict[str, Any]) -> Plan:
    """As `existing_run`, once all that the run needs has been found sound."""
    new_goal, keeps_all = (changes.get(name, False) for name in GOAL_FLAGS)
    if new_goal and keeps_all:
        raise UsageError("--keep_all_labels undoes --new_goal. Give one of them.")
    named = changes = {name: value for name, value in changes.items() if name not in GOAL_FLAGS}
    changes = {k: v for k, v in over({}, changes).items() if k not in ("log_dir", "run_name")}
    if changes.get("cluster") in ("local", "ps"):
        changes = {"job": None, "task_index": 0, **changes}
    if changes.get("cluster") == "local":
        changes = {"n_actors": 1, **changes}
    if "device" in changes:
        changes = {"a2c_device": None, "train_device": None, **changes}
    metadata = folders.read_metadata(folder)
    with folders.locked(folder), contextlib.ExitStack() as stack:
        policy = _own(folder, metadata, checkpoints.POLICY)
        reward = _own(folder, metadata, checkpoints.REWARD)
        _require_changeable(metadata.config, changes, policy, reward)
        has_labels, step = metadata.config.has_labels, policy.meta["step"] if policy else 0
        store = stack.enter_context(LabelStore(folder, read_only=True)) if has_labels else None
        now = lessons.Standing.of(step, store, reward.meta if reward else None)
    if (new_goal or keeps_all) and not has_labels:
        raise UsageError(f"The run in {folder} learns from the true reward, and has no labels.")
    if metadata.config.mode == PRETRAIN and (new_goal or changes.get("n_prefs", 0) > now.labels):
        way = ways_on(folder, metadata, now.labels).label_more
        raise UsageError(
            f"The run in {folder} only fits a reward, and asks nothing. For more labels, {way}."
        )
    if new_goal:
        if "n_prefs" not in changes:
            more = metadata.lesson.usual_labels
            changes.update(n_prefs=now.labels + more, stops_early=metadata.config.stops_early)
        if changes["n_prefs"] <= now.labels:
            raise UsageError(f"A new goal needs new labels. Give --n_prefs above {now.labels}.")
    now = dataclasses.replace(now, is_behind=now.is_behind or keeps_all)
    metadata = _checked(lessons.carried_on(metadata, changes, now, new_goal, new_goal), named)
    naming.require_fit(metadata.spec, store.meta if store else {}, metadata.config)
    if metadata.config.mode != PRETRAIN:
        find = functools.partial(found_again, metadata, what=f"The run in {folder}")
        spec, unfilmed = trying_pictures(find, metadata.config.renders)
        metadata = _without_pictures(dataclasses.replace(metadata, spec=spec), unfilmed)
    return Plan(folder, metadata, new_goal=new_goal, keeps_all_labels=keeps_all)


def _own(folder: Path, metadata: Metadata, kind: str) -> Bundle | None:
    try:
        return checkpoints.load_own(folder, kind)
    except checkpoints.NoSoundCheckpoint as error:
        words = [metadata.config.mode, "--config", folder / folders.CONFIG]
        if not metadata.config.has_labels:
            raise UsageError(f"{error.cause} `{command(*words)}` starts the run again.") from None
        words += ["--load_prefs_dir", folder, "--log_dir", folder]
        raise UsageError(
            f"{error.cause} `{command(*words)}` keeps every label, and trains anew from them."
        ) from None


def _require_changeable(
    config: Config, changes: dict[str, Any], policy: Bundle | None, reward: Bundle | None
) -> None:
    fixed = [*_STORED_WITH_DATA, *POLICY_ARCHITECTURE * bool(policy), *ARCHITECTURE * bool(reward)]
    if policy and {config.algo, changes.get("algo")} != {"a2c", "ppo"}:
        fixed.append("algo")
    for name in fixed:
        if changes.get(name, getattr(config, name)) != getattr(config, name):
            raise UsageError(
                f"The run has stored data with {name} {getattr(config, name)}, so that cannot "
                "change. Start a new run, with --load_prefs_dir to keep the labels."
            )
