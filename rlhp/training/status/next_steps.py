"""The commands that a run's page and its verdict propose."""

from __future__ import annotations

import json
from pathlib import Path

from rlhp.config import GATHER, PRETRAIN, WITH_PREFERENCES
from rlhp.envs import RECORDED
from rlhp.run import kept
from rlhp.run.metadata import Metadata
from rlhp.system.commands import command
from rlhp.teaching.verdict import Ways

FEWEST_MORE = 20  # labels


def next_commands(folder: Path, metadata: Metadata, only_reading: bool = False) -> dict[str, str]:
    """What a user may want to do with the run, and the command for it. Those that are `only_reading`
    work while another process has the folder."""
    config, commands = metadata.config, {}
    is_recorded = metadata.spec.kind == RECORDED
    if config.trains_policy:
        commands["Score the agent"] = command("evaluate", folder)
        commands["Carry on"] = command("resume", folder)
        if kept.places(folder):
            commands["Go back to the lesson before"] = command("go_back", folder)
    elif is_recorded:
        commands["Fit a reward"] = command(
            PRETRAIN, "--load_prefs_dir", folder, "--log_dir", folder
        )
    else:
        commands["Train on these labels"] = command(*_training_on(folder, metadata))
    reading = {}
    if config.learns_reward or is_recorded:
        reading["Look into the reward"] = command("inspect", folder)
    if config.learns_reward or config.trains_policy or is_recorded:
        reading["Export as ONNX"] = command("export", folder, folder / "onnx")
    commands.update(reading)
    if config.has_labels:
        commands["Label more of its clips"] = command("label", folder)
    return reading if only_reading else commands


def _training_on(folder: Path, metadata: Metadata) -> list[object]:
    config = metadata.config
    words: list[object] = [WITH_PREFERENCES, config.env, "--load_prefs_dir", folder]
    words += ["--env_kwargs", json.dumps(config.env_kwargs)] * bool(config.env_kwargs)
    words += ["--observation_keys", config.observation_keys] * bool(config.observation_keys)
    return words


def ways_on(folder: Path, metadata: Metadata, labels: int) -> Ways:
    """For a run that has so many labels. Each way suits its kind of run."""
    config, lesson = metadata.config, metadata.lesson

    def run(*words: object) -> str:
        return f"run `{command(*words)}`"

    resume, inspect = run("resume", folder), run("inspect", folder)
    more = run("resume", folder, "--n_prefs", labels + max(lesson.usual_labels // 2, FEWEST_MORE))
    new_goal = run("resume", folder, "--new_goal")
    if config.trains_policy:
        page = 'press "Not what I meant" on the page, or ' * config.asks_people
        longer = run("resume", folder, "--million_timesteps", 2 * config.million_timesteps)
        watch = run("evaluate", folder, "--episodes", 10, "--video", folder / "agent.gif")
        return Ways(page + more, watch, resume, longer, new_goal)
    if metadata.spec.kind == RECORDED:
        label = run("label", folder)
        fit = run(PRETRAIN, "--load_prefs_dir", folder, "--log_dir", folder)
        return Ways(label, inspect, fit, new_goal=f"{label}, and change them under History")
    train = run(*_training_on(folder, metadata))
    if config.mode == GATHER:
        return Ways(more, inspect, train if labels >= config.n_prefs else resume, new_goal=new_goal)
    anew = run(
        *(x for x in _training_on(folder, metadata) if x not in ("--load_prefs_dir", folder))
    )
    return Ways(f"{train}, which asks for them", inspect, resume, new_goal=anew)
