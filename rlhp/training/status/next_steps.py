"""The commands that a run's page proposes."""

from __future__ import annotations

import json
from pathlib import Path

from rlhp.config import PRETRAIN, WITH_PREFERENCES
from rlhp.envs import RECORDED
from rlhp.run.metadata import Metadata
from rlhp.system.commands import command


def next_commands(folder: Path, metadata: Metadata, only_reading: bool = False) -> dict[str, str]:
    """What a user may want to do with the run, and the command for it. Those that are `only_reading`
    work while another process has the folder."""
    config, commands = metadata.config, {}
    is_recorded = metadata.spec.kind == RECORDED
    if config.trains_policy:
        commands["Score the agent"] = command("evaluate", folder)
        commands["Carry on"] = command("resume", folder)
    elif is_recorded:
        commands["Fit a reward"] = command(
            PRETRAIN, "--load_prefs_dir", folder, "--log_dir", folder
        )
    else:
        words = [WITH_PREFERENCES, config.env, "--load_prefs_dir", folder]
        words += ["--env_kwargs", json.dumps(config.env_kwargs)] * bool(config.env_kwargs)
        words += ["--observation_keys", config.observation_keys] * bool(config.observation_keys)
        commands["Train on these labels"] = command(*words)
    reading = {}
    if config.learns_reward or is_recorded:
        reading["Look into the reward"] = command("inspect", folder)
    if config.learns_reward or config.trains_policy or is_recorded:
        reading["Export as ONNX"] = command("export", folder, folder / "onnx")
    commands.update(reading)
    if config.has_labels:
        commands["Label more of its clips"] = command("label", folder)
    return reading if only_reading else commands
