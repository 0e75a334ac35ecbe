"""Gather the actors' numbers, and write a run's curves and its totals."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, Sequence

import numpy as np

import tf1compat
from rlhp.core.bundle import FORMAT
from rlhp.core.progress import CURVES_FILE, read_curves
from rlhp.system.files import write_json

EPISODE_WINDOW, FEWEST_EPISODES, RECENT_SHARE = 100, 10, 0.1
PAGE_POINTS = 300
Figures = Dict[str, float]  # of one episode, by the names of their curves
TRUE, PREDICTED = "return/true", "return/predicted"
SUCCESS, SUCCESS_AT_END = "return/success_rate", "return/end_success_rate"
INFO, PER_STEP = "info/", "_per_step"  # before and after a key of `info`


def by_name(episodes: Sequence[Figures]) -> dict[str, np.ndarray]:
    """`[episodes]` arrays. What an episode did not report counts as 0."""
    names = dict.fromkeys(name for figures in episodes for name in figures)
    return {name: np.array([figures.get(name, 0.0) for figures in episodes]) for name in names}


@dataclass
class Totals:
    """Over all the starts of a run."""

    wall_seconds: float = 0.0
    training_seconds: float = 0.0
    retries: int = 0
    restarts: int = 0

    @classmethod
    def read(cls, folder: Path) -> Totals:
        return cls(**read_curves(folder, "totals") or {})

    @classmethod
    def of_summary(cls, summary: dict[str, Any]) -> Totals:
        speed = summary.get("steps_per_second")
        known = {"training_seconds": summary["steps"] / speed if speed else 0.0, **summary}
        return cls(**{f.name: known.get(f.name, 0) for f in dataclasses.fields(cls)})

    def write(self, folder: Path, points: Sequence[dict[str, float]]) -> None:
        write_json(folder / CURVES_FILE, {"format": FORMAT, "totals": vars(self), "points": points})


class Curves:
    """TensorBoard's curves, and the `points` that the page shows of them. Both start at `step`."""

    def __init__(self, folder: Path, step: int, with_predicted: bool) -> None:
        self._with_predicted = with_predicted
        self._episodes: collections.deque[tuple[int, Figures]] = collections.deque(
            maxlen=EPISODE_WINDOW
        )
        tf = tf1compat.tf
        self._writer = tf.summary.FileWriter(str(folder), flush_secs=10)
        # TensorBoard then forgets what an earlier start wrote after its last checkpoint.
        self._writer.add_session_log(tf.SessionLog(status=tf.SessionLog.START), step + 1)
        self.points = [point for point in read_curves(folder) if point["step"] <= step]
        last = self.points[-1] if self.points else {}
        self._latest = {name: value for name, value in last.items() if "/" in name}

    def take(self, step: int, episodes: Sequence[Figures], metrics: dict[str, float]) -> None:
        """`episodes` are those that have just ended."""
        self._episodes.extend((step, figures) for figures in episodes)
        self._latest.update(metrics)
        if episodes:  # their sums say more
            self._latest = {k: x for k, x in self._latest.items() if not k.endswith(PER_STEP)}

    def latest(self, total_steps: int) -> dict[str, float]:
        if self._episodes:
            since = self._episodes[-1][0] - RECENT_SHARE * total_steps
            count = max(FEWEST_EPISODES, sum(step >= since for step, _ in self._episodes))
            recent = by_name([figures for _, figures in self._episodes][-count:])
            true, predicted = recent[TRUE], recent[PREDICTED]
            if not self._with_predicted:
                del recent[PREDICTED]
            elif np.ptp(true) and np.ptp(predicted):
                self._latest["return/correlation"] = float(np.corrcoef(true, predicted)[0, 1])
            self._latest.update({name: float(x.mean()) for name, x in recent.items()})
        return dict(self._latest)

    def show(self, step: int, total_steps: int, metrics: dict[str, float]) -> None:
        last = self.points[-1]["step"] if self.points else float("-inf")
        if step > last + (0 if step >= total_steps else total_steps / PAGE_POINTS):
            self.points = [*self.points, {"step": step, "time": time.time(), **metrics}]

    def write(self, step: int, metrics: dict[str, float]) -> None:
        summary = tf1compat.tf.Summary
        values = [summary.Value(tag=name, simple_value=value) for name, value in metrics.items()]
        self._writer.add_summary(summary(value=values), step)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        with contextlib.suppress(tf1compat.tf.errors.OpError):  # a full disk has ended the run
            self._writer.close()
