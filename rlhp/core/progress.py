"""Where a run stands: a snapshot, for the terminal display and the page."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CURVES_FILE, EPISODE_FILE = "curves.json", "episode.json"
FIRST_EPISODE_FILE, REPORT_FILE = "first_episode.json", "report.html"
PHASES = {
    "starting": "Starting",
    "gathering": "Recording clips",
    "imitating": "Imitating the demonstrations",
    "labelling": "Waiting for labels",
    "pretraining": "Training the reward predictors",
    "training": "Training the policy",
    "choosing": "Choosing the best policy",
    "filming": "Filming the final agent",
    "browsing": "Labelling stored clips, without training",
    "live": "Teaching the reward of your own training loop",
    "stopping": "Saving",
    "finished": "Finished",
    "interrupted": "Interrupted and saved",
    "failed": "Failed",
}


@dataclass
class Progress:
    """`sitting` is how many labels the current sitting has, or the next if none is due, and
    `next_sitting` about how many seconds of training away that is. `held_out` is how many held-out labels were
    predicted, of how many. `untrained_on` counts changes to labels since the last fit.
    If the `goal_changed`, only the labels of this `goal` are trained on. `advice` has whole
    sentences on how the teaching is going, each with the next step. At the end there is a `verdict`."""

    phase: str = "starting"
    step: int = 0
    total_steps: int = 0
    episodes: int = 0  # that the user's own loop has added
    fits: int = 0  # of the reward, since that loop began
    labels: int = 0
    labels_due: int = 0
    likely_labels: int = 0  # by the end; an easy goal needs less than the budget
    budget: int = 0
    batches: int = 0
    batches_due: int = 0
    clips: int = 0
    clips_due: int = 0
    sitting: int = 0
    next_sitting: float | None = None
    held_out: tuple[int, int] = (0, 0)
    untrained_on: int = 0
    goal_changed: bool = False
    goal: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    curves: list[dict[str, float]] = field(default_factory=list)  # metrics, with their "step"
    verdict: str | None = None
    advice: list[str] = field(default_factory=list)
    asks: bool = False  # people, rather than a synthetic teacher
    url: str | None = None

    def judged(self) -> list[str]:
        """The advice as lines of text, the first of which begins with any verdict."""
        if not (self.verdict and self.advice):
            return self.advice
        return [f"Verdict: {self.verdict}. {self.advice[0]}", *self.advice[1:]]


def read_curves(folder: Path, part: str = "points") -> Any:
    """The page's curves as last saved. They are a convenience, so damage only empties them."""
    try:
        return json.loads((folder / CURVES_FILE).read_bytes())[part]
    except (OSError, ValueError, KeyError, TypeError):
        return []
