"""Camera footage: a harder set than the public one, and the size of a robot's data set."""

from __future__ import annotations

import json
import os
import subprocess
import time
from pathlib import Path
from typing import Iterator

import imageio_ffmpeg
import numpy as np

import rlhp
from benchmarks.harness import ROOT, Figure, measure, python
from benchmarks.people import fitted
from rlhp.config import TeacherSettings
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.teachers import make_teacher
from rlhp.media.video_out import by_ffmpeg
from tests.commands import Command

EPISODES, NEW_EPISODES, LABELS, CLIP_STEPS = 110, 60, 200, 15


def _filmed(folder: Path, count: int, rng: np.random.Generator) -> np.ndarray:
    """The episodes' true rewards, `[episodes, steps]`."""
    from benchmarks import tabletop

    folder.mkdir()
    rewards = []
    for number in range(count):
        pictures, own = tabletop.episode(rng)
        video, _ = by_ffmpeg(pictures, ".mp4", tabletop.FPS, "-pix_fmt", "yuv420p", "-crf", "10")
        (folder / f"{number:03}.mp4").write_bytes(video)
        rewards.append(own)
    return np.array(rewards)


def _labels(rewards: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    teacher, nothing = make_teacher(TeacherSettings(teacher="coarse")), np.zeros((CLIP_STEPS, 0))
    for _ in range(LABELS):
        episodes = rng.choice(len(rewards), 2, replace=False)
        starts = rng.integers(rewards.shape[1] - CLIP_STEPS + 1, size=2)
        parts = (rewards[x, start : start + CLIP_STEPS] for x, start in zip(episodes, starts))
        steps = (Trajectory.lacking_results({"vector": nothing}, nothing, part) for part in parts)
        choice = teacher(*map(Clip, steps))
        yield (*(f"{x:03}" for x in episodes), choice, *starts, CLIP_STEPS)


def tabletop(scratch: Path) -> Iterator[Figure]:
    """Rendered videos with clutter and a moving camera, with each reward that reads images."""
    rng, new = np.random.default_rng(0), scratch / "new"
    rows = list(_labels(_filmed(scratch / "episodes", EPISODES, rng), rng))
    true = _filmed(new, NEW_EPISODES, rng).reshape(-1, CLIP_STEPS).sum(axis=1)
    for model in ("encoder", "objects", "network"):
        imported = rlhp.import_episodes(scratch / "episodes", scratch / model, reward_model=model)
        table = fitted(imported.folder, rows, scratch / f"{model}-run").score(new, per_step=True)
        learned = table["score"].reshape(-1, CLIP_STEPS).sum(axis=1)
        agree = (learned[:, None] - learned) * (true[:, None] - true) > 0
        yield Figure(f"{model}: pairs in order", agree.sum() / (agree.size - len(agree)))
        yield Figure(f"{model}: correlation", float(np.corrcoef(learned, true)[0, 1]))


def _lerobot_set(root: Path, episodes: int, steps: int, fps: int) -> None:
    """In format 2.1, where each episode has files of its own. Every video shows one test pattern."""
    import pyarrow.parquet

    (root / "meta").mkdir(parents=True)
    pattern = f"-f lavfi -i testsrc2=size=640x480:rate={fps} -frames:v {steps} -pix_fmt yuv420p"
    codec = "-c:v libaom-av1 -usage realtime -cpu-used 8 -g 2 -crf 30 -loglevel error"
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *pattern.split(), *codec.split()]
    subprocess.run([*command, root / "pattern.mp4"], check=True)
    cameras = [f"observation.images.{name}" for name in ("top", "wrist")]
    numbers = {name: np.ones((steps, 6)).tolist() for name in ("observation.state", "action")}
    for episode in range(episodes):
        keys = {"index": episode * steps + np.arange(steps), "episode_index": [episode] * steps}
        pyarrow.parquet.write_table(pyarrow.table({**numbers, **keys}), root / f"{episode}.parquet")
        for camera in cameras:
            os.link(root / "pattern.mp4", root / f"{camera}-{episode}.mp4")
    features = {name: {"dtype": "float32", "shape": [6]} for name in numbers}
    features.update({name: {"dtype": "video", "shape": [480, 640, 3]} for name in cameras})
    features.update({name: {"dtype": "int64", "shape": [1]} for name in keys})
    info = {"codebase_version": "v2.1", "fps": fps, "total_episodes": episodes, "chunks_size": 1000}
    info.update(data_path="{episode_index}.parquet", video_path="{video_key}-{episode_index}.mp4")
    (root / "meta/info.json").write_text(json.dumps({**info, "features": features}))
    lines = (json.dumps({"episode_index": x, "length": steps}) for x in range(episodes))
    (root / "meta/episodes.jsonl").write_text("\n".join(lines))


def lerobot_time(scratch: Path) -> Iterator[Figure]:
    """From a LeRobot set of 200 episodes of 20 s, with two 640 x 480 cameras, to the first pair."""
    _lerobot_set(scratch / "set", 200, 600, 30)
    run, started = scratch / "run", time.monotonic()
    imported = measure(python(), ROOT / "run.py", "import_episodes", scratch / "set", run)
    command = Command("label", run, "--port", 0)
    try:
        page = command.page(run)
        for sheet in page.pair()["sheets"]:
            page.get(sheet)
        yield Figure("seconds", time.monotonic() - started, at_most=60)
        served = command.process.memory_info().rss / 1e9
    finally:
        command.kill()
    yield Figure("GB of memory", max(imported.gigabytes, served), at_most=2)
    yield Figure("MB in the run", (run / "labels.sqlite").stat().st_size / 1e6)


ALL = [tabletop, lerobot_time]
