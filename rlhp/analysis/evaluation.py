"""Score a saved policy on the true reward, and film it."""

from __future__ import annotations

import contextlib
import logging
from pathlib import Path
from typing import Any

import numpy as np

from rlhp import envs
from rlhp.envs import camera
from rlhp.envs.player import Act, Player
from rlhp.media import video_out as videos
from rlhp.nn.workload import is_small
from rlhp.run import checkpoints, plan
from rlhp.system import runtime
from rlhp.system.errors import UsageError
from rlhp.system.files import require_writable, write_atomically
from rlhp.system.printing import Reminder

log = logging.getLogger(__name__)
MAX_ENVS, ROLLOUT_STEPS = 16, 25
MAX_EPISODE_STEPS = 27_000  # Atari's own limit; it also bounds environments that have none
REMINDER_SECONDS = 15


def evaluate(
    run_dir: Path,
    episodes: int = 100,
    video: Path | None = None,
    seed: int = 0,
    device: str = "auto",
    debug: bool = False,
    env: str | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    if episodes < 1:
        raise UsageError(f"--episodes must be above 0, not {episodes}.")
    if video:
        require_writable(video, videos.ENDINGS)
    metadata = plan.existing_run(run_dir, {"env": env} if env else {}).metadata
    config = metadata.config
    checkpoints.require_some(run_dir, checkpoints.POLICY)
    spec = plan.found_again(metadata, bool(video), f"The policy in {run_dir}")
    with contextlib.ExitStack() as stack:
        playground = envs.make(spec, min(episodes, MAX_ENVS), seed, False, config.env_timeout)
        stack.callback(playground.close)
        runtime.load_tensorflow(debug, threads)
        from rlhp.run import saved

        chosen = runtime.choose_device(device, is_small(spec))
        policy, steps = saved.load_policy(run_dir, chosen, seed)
        stack.callback(policy.close)
        returns, successes, at_end = play_episodes(Player([playground]), policy.act, episodes)
        if video:
            reward = saved.load_reward(run_dir, policy.device) if config.learns_reward else None
            film = camera.shoot(spec, policy.act, reward, seed, config.env_timeout)
            write_atomically(video, videos.of_film(film, video.suffix))
            log.info("Wrote %d pictures to %s.", len(film.rewards), video)
    rates = {"success_rate": successes > 0, "end_success_rate": at_end > 0}
    return {
        "env": spec.name,
        "steps": steps,
        "episodes": episodes,
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        **({} if np.isnan(successes).all() else {k: float(x.mean()) for k, x in rates.items()}),
    }


def play_episodes(player: Player, act: Act, episodes: int) -> np.ndarray:
    """`[3, episodes]`: each one's return, and its success at some step and at the last, or NaN if it
    reported nothing of that."""
    # Each environment owes a fixed share; taking the first to end would favour short episodes.
    owed = np.bincount(np.arange(episodes) % player.n_envs)
    totals, lengths = np.zeros((2, player.n_envs))
    succeeded = np.full(player.n_envs, np.nan)
    returns: list[tuple[float, float, float]] = []
    reminder = Reminder(REMINDER_SECONDS)
    while owed.any():
        rollout, _ = player.play(act, ROLLOUT_STEPS)
        assert rollout.rewards is not None
        for scores, ends, success in zip(rollout.rewards.T, rollout.ends.T, rollout.success.T):
            succeeded = np.fmax(succeeded, success)
            totals += scores
            lengths += 1
            if (lengths[~ends] == MAX_EPISODE_STEPS).any():
                text = "An episode has not ended after %d steps, and counts as over."
                log.warning(text, MAX_EPISODE_STEPS)
            ends = ends | (lengths == MAX_EPISODE_STEPS)
            counted = ends & (owed > 0)
            returns += zip(totals[counted], succeeded[counted], success[counted])
            owed -= counted
            totals[ends] = lengths[ends] = 0
            succeeded[ends] = np.nan
        if reminder.is_due():
            log.info("Played %d of %d episodes.", len(returns), episodes)
    return np.transpose(returns)
