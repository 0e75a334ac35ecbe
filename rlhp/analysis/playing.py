"""Play whole episodes for their figures, with a policy or with the user's own controller."""

from __future__ import annotations

import logging
import time
import zlib
from typing import Any, Callable, NamedTuple

import numpy as np

from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec, Frames
from rlhp.envs import VecEnv, spaces
from rlhp.envs.player import Act, Player
from rlhp.run.curves import PREDICTED, TRUE, Figures, by_name
from rlhp.system import user_code
from rlhp.system.errors import RunError, UsageError
from rlhp.system.printing import Reminder
from rlhp.training.rollouts.returns import Sums
from rlhp.training.status.display import about

log = logging.getLogger(__name__)
ROLLOUT_STEPS = 25
MAX_STEPS = 27_000  # of an episode. It is Atari's own limit, and bounds environments that have none
FIRST_REMINDER_SECONDS, REMINDER_SECONDS = 3, 15
LENGTH, CUT_OFF, REWARDED = "length", "cut off", "rewarded"  # figures, beside those of the curves


class Controller:
    """The user's function of one observation, as an `Act` in `env`."""

    def __init__(
        self, name: str, function: Callable[[Any], Any], env: VecEnv, spec: EnvSpec
    ) -> None:
        self._name, self._function, self._env = name, function, env
        self._actions = spaces.Actions.of(spec)

    def reset(self) -> None:
        getattr(self._function, "reset", lambda: None)()

    def __call__(self, _: Frames) -> np.ndarray:
        return np.stack([self._act(seen) for seen in self._env.own_observations()])

    def _act(self, observation: Any) -> np.ndarray:
        try:
            action = self._function(observation)
        except Exception as error:
            raise RunError(f"{self._name} raised {user_code.last_words(error)}.") from error
        try:
            return self._actions.encode(action)
        except (RunError, TypeError, ValueError) as error:
            why = f" {error}" * isinstance(error, RunError)
            raise UsageError(
                f"{self._name} returned {repr(action)[:80]}, which is no action of this environment.{why}"
            ) from None


class Played(NamedTuple):
    """`[episodes]` figures by name, and a checksum of how each wave of seeded episodes started."""

    figures: dict[str, np.ndarray]
    starts: list[int]


class _Progress:
    """Says now and then how far the play has come, and how long it has to go."""

    def __init__(self, who: str, episodes: int, max_steps: int) -> None:
        self._who, self._episodes, self._max_steps = who, episodes, max_steps
        self._reminder, self._began, self._steps = (
            Reminder(FIRST_REMINDER_SECONDS),
            time.monotonic(),
            0,
        )

    def note(
        self, steps: int, by_copy: list[list[Figures]], owed: np.ndarray, lengths: np.ndarray
    ) -> None:
        """After so many more steps of each copy, of which each still owes some episodes."""
        self._steps += steps
        if not (self._reminder.is_due() and owed.any()):
            return
        self._reminder = Reminder(REMINDER_SECONDS)
        done = [figures for some in by_copy for figures in some]
        usual = np.mean([x[LENGTH] for x in done]) if done else self._max_steps
        left = max(0, (owed * usual - lengths)[owed > 0].max())
        wait = about(left * (time.monotonic() - self._began) / self._steps)
        if done:
            text = "%s has played %d of %d episodes, with about %s to go."
            log.info(text, self._who, len(done), self._episodes, wait)
        else:
            log.info(
                f"%s has played {self._steps:,} steps, and no episode has ended. Each is cut off after "
                f"{self._max_steps:,}, so it may play for {wait} more. Lower --max_steps or --episodes "
                "to shorten that.",
                self._who,
            )


def play_episodes(
    player: Player,
    act: Act,
    episodes: int,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    reward: RewardModel | None = None,
    seeds_each: bool = False,
    who: str = "The agent",
) -> Played:
    """With `seeds_each`, episode k starts from `seed` + k, whatever was done in the earlier ones."""
    count, progress = player.n_envs, _Progress(who, episodes, max_steps)
    # Each environment owes a fixed share; taking the first to end would favour short episodes.
    owed = np.bincount(np.arange(episodes) % count, minlength=count)
    done: list[list[Figures]] = [[] for _ in range(count)]
    sums, lengths, starts = Sums(count), np.zeros(count, int), []
    # What a copy plays while it waits for the others to be restarted with it does not count.
    waits, waves = np.full(count, seeds_each), int(not seeds_each)
    while owed.any():
        if waits[owed > 0].all():
            first = player.restart(seed + waves * count)
            starts.append(zlib.crc32(b"".join(x.tobytes() for x in first.values())))
            if isinstance(act, Controller):
                act.reset()
            sums, lengths[:], waits[:], waves = Sums(count), 0, False, waves + 1
        steps = min(ROLLOUT_STEPS, max_steps - lengths[~waits].max())
        rollout = player.to_an_end(act, steps) if seeds_each else player.play(act, steps)[0]
        assert rollout.rewards is not None
        is_cut = np.zeros_like(rollout.ends)
        for t, ends in enumerate(rollout.ends.T):
            lengths = (lengths + 1) * ~ends
            is_cut[:, t] = lengths == max_steps
        columns = {TRUE: rollout.rewards, REWARDED: rollout.rewards != 0, CUT_OFF: is_cut}
        columns[LENGTH] = rollout.acted
        if reward:
            columns[PREDICTED] = reward(rollout.transitions())
        columns = {name: x.astype(float) for name, x in columns.items()}
        for env, _, figures in sums.add(rollout, rollout.ends | is_cut, columns):
            if owed[env] and figures[LENGTH] and not waits[env]:
                done[env].append(figures)
                owed[env] -= 1
            waits[env] = seeds_each or figures[CUT_OFF]
        progress.note(rollout.steps, done, owed, lengths)
    return Played(by_name([done[k % count][k // count] for k in range(episodes)]), starts)
