"""Rewards for camera footage that is harder than the public set: see `tabletop`."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

import numpy as np

import rlhp
from benchmarks.harness import Figure
from benchmarks.people import fitted
from rlhp.config import TeacherSettings
from rlhp.feedback.clips import Clip
from rlhp.feedback.teachers import make_teacher

EPISODES, NEW_EPISODES, LABELS, CLIP_STEPS = 110, 60, 200, 15


def _filmed(folder: Path, count: int, rng: np.random.Generator) -> np.ndarray:
    """The episodes' true rewards, `[episodes, steps]`."""
    import imageio_ffmpeg

    from benchmarks import tabletop

    folder.mkdir()
    rewards = []
    for number in range(count):
        pictures, own = tabletop.episode(rng)
        how = {"fps": tabletop.FPS, "quality": 8, "macro_block_size": 1}
        writer = imageio_ffmpeg.write_frames(
            str(folder / f"{number:03}.mp4"), (tabletop.WIDTH, tabletop.HEIGHT), **how
        )
        for picture in (None, *pictures):
            writer.send(picture)
        writer.close()
        rewards.append(own)
    return np.array(rewards)


def _labels(rewards: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    teacher, nothing = make_teacher(TeacherSettings(teacher="coarse")), np.zeros((CLIP_STEPS, 0))
    for _ in range(LABELS):
        episodes = rng.choice(len(rewards), 2, replace=False)
        starts = rng.integers(rewards.shape[1] - CLIP_STEPS + 1, size=2)
        parts = (rewards[x, start : start + CLIP_STEPS] for x, start in zip(episodes, starts))
        choice = teacher(*(Clip({"vector": nothing}, nothing, part) for part in parts))
        yield (*(f"{x:03}" for x in episodes), choice, *starts, CLIP_STEPS)


def tabletop(scratch: Path) -> Iterator[Figure]:
    """Rendered videos with clutter and a moving camera, with the pretrained encoder and the network."""
    rng, new = np.random.default_rng(0), scratch / "new"
    rows = list(_labels(_filmed(scratch / "episodes", EPISODES, rng), rng))
    true = _filmed(new, NEW_EPISODES, rng).reshape(-1, CLIP_STEPS).sum(axis=1)
    for model in ("encoder", "network"):
        imported = rlhp.import_episodes(scratch / "episodes", scratch / model, reward_model=model)
        table = fitted(imported.folder, rows, scratch / f"{model}-run").score(new, per_step=True)
        learned = table["score"].reshape(-1, CLIP_STEPS).sum(axis=1)
        agree = (learned[:, None] - learned) * (true[:, None] - true) > 0
        yield Figure(f"{model}: pairs in order", agree.sum() / (agree.size - len(agree)))
        yield Figure(f"{model}: correlation", float(np.corrcoef(learned, true)[0, 1]))


ALL = [tabletop]
