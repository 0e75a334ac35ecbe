"""An environment's own actions as a policy's, and back."""

from __future__ import annotations

import functools
import operator
from typing import Any, Iterator, Sequence

import numpy as np

from rlhp.core.operations import NUMPY, Operations
from rlhp.core.specs import ActionSpec, EnvSpec
from rlhp.envs import nested
from rlhp.envs.spaces.parts import (
    Part,
    inside,
    name_of,
    put_together,
    require_numbers,
    require_options,
)
from rlhp.system.errors import RunError, UsageError

MAX_ACTION_WIDTH = 100_000
MAX_JOINT_CHOICES = 64  # up to so many combinations of discrete parts make a single choice


class Actions:
    """See `ActionSpec`. If `joint`, the discrete parts' combinations make one choice."""

    def __init__(self, parts: Sequence[Part], joint: bool | None = None) -> None:
        self.parts = parts
        self.sizes = [size for part in parts for size in part.get("sizes", ())]
        self.low, self.high = (
            np.array([none if b is None else b for p in parts for b in p.get(end, ())], float)
            for end, none in (("low", -np.inf), ("high", np.inf))
        )
        bounded = np.isfinite(self.low) & np.isfinite(self.high)
        low, high = np.where(bounded, self.low, -1), np.where(bounded, self.high, 1)
        self.middle, self.reach = (high + low) / 2, (high - low) / 2
        combinations = np.prod(self.sizes, dtype=float)
        self.joint = bool(self.sizes) and not len(low)
        self.joint &= bool(combinations <= MAX_JOINT_CHOICES if joint is None else joint)
        choices = (int(combinations),) if self.joint else tuple(self.sizes)
        # What each discrete value counts for in the number of a joint choice.
        self._places = (
            np.cumprod([1, *self.sizes[:0:-1]], dtype=float)[::-1] if self.joint else np.zeros(0)
        )
        self.spec = ActionSpec(choices, len(low), not bounded.all())
        if self.spec.width > MAX_ACTION_WIDTH:
            raise UsageError(
                f"The action has {self.spec.width} options and numbers in all; at most "
                f"{MAX_ACTION_WIDTH} are supported."
            )

    @classmethod
    def of(cls, spec: EnvSpec) -> Actions:
        return cls(spec.spaces["action"], joint=not spec.choices)

    def decode(self, actions: np.ndarray) -> Any:
        """From the policy's form to the environment's: one action, or some with any leading axes."""
        actions, values = np.asarray(actions), []
        leading = actions.shape[: actions.ndim - len(self.spec.shape)]
        rows = actions.reshape(-1, *self.spec.shape or (1,)).astype(float)
        for part, value in zip(self.parts, self.parted(rows)):
            value = value if np.dtype(part["dtype"]).kind == "f" else np.rint(value)
            value = value.astype(part["dtype"]).reshape((*leading, *part["shape"]))
            values.append(int(value) if part["kind"] == "Discrete" and not leading else value)
        return put_together(self.parts, values, 0)

    def _spans(self) -> Iterator[tuple[Part, np.ndarray]]:
        """Each part, with its places among the numbers or among the discrete values."""
        starts = {"low": 0, "sizes": 0}
        for part in self.parts:
            kind = "low" if part["kind"] == "Box" else "sizes"
            yield part, starts[kind] + np.arange(len(part[kind]))
            starts[kind] += len(part[kind])

    def parted(self, rows: Any, ops: Operations = NUMPY) -> list[Any]:
        """From the policy's `[rows, columns]` to each part's `[rows, values]`, all as floats."""
        if self.joint and len(self.sizes) > 1:
            rows = rows // self._places % np.array(self.sizes, float)
        values = []
        for part, at in self._spans():
            if part["kind"] == "Box":
                numbers = ops.columns(rows, len(self.sizes) + at) * self.reach[at] + self.middle[at]
                values.append(-ops.maximum(-ops.maximum(numbers, self.low[at]), -self.high[at]))
            else:
                values.append(ops.columns(rows, at) + np.array(part["first"], float))
        return values

    def joined(self, values: Sequence[Any], ops: Operations = NUMPY) -> Any:
        """The reverse of `parted`."""
        picks, numbers = [], []
        for (part, at), value in zip(self._spans(), values):
            if part["kind"] == "Box":
                numbers.append(
                    (value - self.middle[at]) / np.where(self.reach[at], self.reach[at], 1)
                )
            else:
                picks.append(value - np.array(part["first"], float))
        rows = ops.join(picks + numbers)
        return rows @ self._places[:, None] if self.joint else rows

    def options(self, legal: Any, ops: Operations = NUMPY) -> Any:
        """Which of the policy's options are legal, from a 1 or a 0 for each of the environment's,
        `[rows, options]`. Of a part that has none, the first is, as in Gymnasium's `sample`."""
        each = []
        for end, size in zip(np.cumsum(self.sizes), self.sizes):
            own = ops.columns(legal, np.arange(end - size, end))
            has_none = 1 - ops.clip(own @ np.ones((size, 1), np.float32), 0.0, 1.0)
            each.append(own + has_none * np.eye(1, size, dtype=np.float32))
        if not self.joint:
            return ops.join(each)
        picks = np.unravel_index(np.arange(self.spec.width), self.sizes)
        return functools.reduce(operator.mul, map(ops.columns, each, picks))

    def encode(self, action: Any) -> np.ndarray:
        batches = [inside(action, part["path"], "action")[None] for part in self.parts]
        return self._encoded(batches)[0, ...]

    def encode_all(self, batch: Any) -> np.ndarray:
        batch = nested.as_columns(batch)
        if not nested.count_rows(batch):
            return np.zeros((0, *self.spec.shape), self.spec.dtype)
        return self._encoded([inside(batch, part["path"], "action") for part in self.parts])

    def _encoded(self, batches: Sequence[np.ndarray]) -> np.ndarray:
        """From one for each part."""
        count = len(batches[0])
        for part, values in zip(self.parts, batches):
            name = name_of("action", part["path"])
            if values.size != count * np.prod(part["shape"]):
                raise RunError(
                    f"The {name} has shape {values.shape[1:]}, but its space declares "
                    f"{tuple(part['shape'])}."
                )
            if part["kind"] == "Box":
                require_numbers(values, name)
            elif (values != np.rint(values)).any():
                raise RunError(
                    f"The {name} {values[values != np.rint(values)][0]} is not a whole number."
                )
            else:
                require_options(values, part, "action")
        rows = self.joined([values.reshape(count, -1).astype(float) for values in batches])
        return rows.astype(self.spec.dtype).reshape(count, *self.spec.shape)
