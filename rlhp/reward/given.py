"""What the user already knows of the reward: their own terms, and a base reward that is nearly right."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.core.specs import EnvSpec, select
from rlhp.core.trajectory import Transitions
from rlhp.envs import own_form
from rlhp.system import user_code
from rlhp.system.errors import RunError, UsageError

ENV = "env"  # as a base reward: the environment's own


class Given:
    """`terms` and `base` name functions, or are None. `names` are those of the terms, sorted."""

    def __init__(self, spec: EnvSpec, terms: str | None = None, base: str | None = None) -> None:
        self._spec, self._terms, self._base = spec, terms, base
        count = 3
        frames = spec.empty_frames(count, 1, 1)
        actions = np.zeros((count, 1, *spec.action.shape), spec.action.dtype)
        trial = Transitions(frames, actions, frames, np.zeros((count, 1), bool))
        try:
            with np.errstate(all="ignore"):  # these steps are made up, so only the form counts
                self.names = [*self._named(trial)]
                self._of_base(trial)
        except RunError as error:
            raise UsageError(str(error)) from None

    def terms(self, steps: Transitions) -> np.ndarray:
        """`[steps, terms]`, one run after another."""
        found = self._named(steps)
        if [*found] != self.names:
            raise RunError(
                f"--terms {self._terms} returned {', '.join(found)} after {', '.join(self.names)}. "
                "Return the same names every time."
            )
        return self._finite(found, steps, f"--terms {self._terms}")

    def base(self, steps: Transitions) -> np.ndarray:
        """`[steps, 1]`, or without a base reward `[steps, 0]`."""
        return self._finite(self._of_base(steps), steps, f"--base_reward {self._base}")

    def _named(self, steps: Transitions) -> dict[str, np.ndarray]:
        if not self._terms:
            return {}
        found, who = self._call("terms", self._terms, steps), f"--terms {self._terms}"
        if not (isinstance(found, dict) and found and all(isinstance(x, str) for x in found)):
            raise RunError(f"{who} must return a dictionary of arrays by name, not {found!r:.60}.")
        return {name: _column(found[name], steps, f"{name} of {who}") for name in sorted(found)}

    def _of_base(self, steps: Transitions) -> dict[str, np.ndarray]:
        if not self._base:
            return {}
        if self._base == ENV:
            return {"reward": steps.next_observations["paid"][:, :, -1].ravel()}
        found = self._call("base_reward", self._base, steps)
        return {"reward": _column(found, steps, f"The result of --base_reward {self._base}")}

    def _call(self, flag: str, name: str, steps: Transitions) -> Any:
        spec, function, rows = self._spec, user_code.find(name), np.ones(steps.shape, bool)
        before, after = (
            own_form.observations(spec, select(select(frames, np.s_[:, :, -1]), rows))
            for frames in steps[::2]
        )
        try:
            return function(before, own_form.actions(spec, steps.actions[rows]), after)
        except Exception as error:
            raise RunError(
                f"--{flag} {name} raised {user_code.last_words(error)}. It gets batches of "
                "observations, actions and next observations, with a row for each step."
            ) from error

    @staticmethod
    def _finite(columns: dict[str, np.ndarray], steps: Transitions, who: str) -> np.ndarray:
        for name in (name for name, x in columns.items() if not np.isfinite(x).all()):
            raise RunError(f"{who} gave a {name} that is NaN or infinite. Bound it, and resume.")
        return np.column_stack(
            [np.zeros((steps.terminated.size, 0), np.float32), *columns.values()]
        )


def _column(value: Any, steps: Transitions, what: str) -> np.ndarray:
    count = steps.terminated.size
    try:
        column = np.asarray(value, np.float32)
    except (TypeError, ValueError):
        raise RunError(f"{what} must be an array of numbers, not {value!r:.60}.") from None
    if column.shape not in ((count,), (count, 1)):
        raise RunError(
            f"{what} has the shape {list(column.shape)} for a batch of {count} steps. Return one "
            "number for each step."
        )
    return column.ravel()
