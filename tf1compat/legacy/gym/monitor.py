"""`gym.wrappers.Monitor`, which keeps episode statistics, and the video recorder behind it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from tf1compat.legacy.gym.core import Wrapper
from tf1compat.legacy.gym.errors import Error, VideoRecorderError

PREFIX = "openaigym"
_STATS = ("timestamps", "episode_rewards", "episode_lengths")


class VideoRecorder:
    """Pipes frames to ffmpeg. Without ffmpeg it warns, so that training goes on."""

    def __init__(
        self,
        env: Any,
        path: str | None = None,
        metadata: Any = None,
        enabled: bool = True,
        base_path: str | None = None,
    ) -> None:
        self.env = env
        self.enabled = enabled and "rgb_array" in env.metadata.get("render.modes", [])
        if self.enabled and not shutil.which("ffmpeg"):
            warnings.warn("No video is recorded, because ffmpeg is not installed", stacklevel=1)
            self.enabled = False
        if self.enabled and not (path or base_path):
            base_path = os.path.join(tempfile.mkdtemp(), "video")
        self.path = path or f"{base_path}.mp4"
        self._ffmpeg: Any = None

    def capture_frame(self) -> None:
        frame = self.env.render(mode="rgb_array") if self.enabled else None
        if frame is None:
            return
        if self._ffmpeg is None:
            rate = self.env.metadata.get("video.frames_per_second") or 30
            size = f"{frame.shape[1]}x{frame.shape[0]}"
            command = f"ffmpeg -v error -y -f rawvideo -pix_fmt rgb24 -s {size} -r {rate} -i -"
            # yuv420p, which players expect, needs even sides.
            command += " -vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p"
            target = os.path.abspath(self.path)
            self._ffmpeg = subprocess.Popen([*command.split(), target], stdin=subprocess.PIPE)
        self._ffmpeg.stdin.write(np.asarray(frame[..., :3], np.uint8).tobytes())

    def close(self) -> None:
        ffmpeg, self._ffmpeg, self.enabled = self._ffmpeg, None, False
        if ffmpeg is not None:
            ffmpeg.stdin.close()
            if ffmpeg.wait():
                raise VideoRecorderError(f"ffmpeg could not write {self.path}")


def capped_cubic_video_schedule(episode: int) -> bool:
    """The cubes, then every thousandth episode."""
    return round(episode ** (1 / 3)) ** 3 == episode if episode < 1000 else episode % 1000 == 0


def disable_videos(episode: int) -> bool:
    return False


def detect_monitor_files(training_dir: str) -> list[str]:
    return [str(file) for file in Path(training_dir).glob(f"{PREFIX}.*")]


def clear_monitor_files(training_dir: str) -> None:
    for file in detect_monitor_files(training_dir):
        os.remove(file)


def load_results(training_dir: str) -> dict[str, list[Any]] | None:
    """The episodes of every monitor that wrote to the folder, in the order in which they ended."""
    files = Path(training_dir).glob(f"{PREFIX}.episode_batch.*.stats.json")
    batches = [json.loads(file.read_text()) for file in files]
    episodes = sorted(row for batch in batches for row in zip(*(batch[key] for key in _STATS)))
    return {key: [row[i] for row in episodes] for i, key in enumerate(_STATS)} if batches else None


class Monitor(Wrapper):
    def __init__(
        self,
        env: Any,
        directory: str,
        video_callable: Any = None,
        force: bool = False,
        resume: bool = False,
        write_upon_reset: bool = False,
        uid: str | None = None,
        mode: str | None = None,
    ) -> None:
        super().__init__(env)
        os.makedirs(directory, exist_ok=True)
        earlier = detect_monitor_files(directory)
        if force:
            clear_monitor_files(directory)
        elif earlier and not resume:
            raise Error(f"{directory} has monitor files already: pass force=True or resume=True")
        self.directory = os.path.abspath(directory)
        self.video_callable = (
            capped_cubic_video_schedule if video_callable is None else video_callable
        )
        self.video_recorder: VideoRecorder | None = None
        self.episode_id = 0
        self._infix = f"{len(earlier) if resume else 0}.{uid or os.getpid()}"
        self._write_upon_reset = write_upon_reset
        self._return, self._length, self._total_steps = 0.0, 0, 0
        self._stats: dict[str, list[Any]] = {key: [] for key in _STATS}
        self._written_at = 0.0

    def _reset(self, **kwargs: Any) -> Any:
        observation = self.env.reset(**kwargs)
        self._return, self._length = 0.0, 0
        self._end_video()
        if self.video_callable and self.video_callable(self.episode_id):
            name = f"{PREFIX}.video.{self._infix}.video{self.episode_id:06}"
            base_path = os.path.join(self.directory, name)
            self.video_recorder = VideoRecorder(self.env, base_path=base_path)
            self.video_recorder.capture_frame()
        self.episode_id += 1
        # Many programs never call `close`, so the file is also refreshed as they go.
        if self._write_upon_reset or time.time() > self._written_at + 1:
            self._write()
        return observation

    def _step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        self._return += float(np.sum(reward))
        self._length += 1
        self._total_steps += 1
        if self.video_recorder:
            self.video_recorder.capture_frame()
        if done:
            self._stats["episode_rewards"].append(self._return)
            self._stats["episode_lengths"].append(self._length)
            self._stats["timestamps"].append(time.time())
        return observation, reward, done, info

    def _close(self) -> None:
        self._end_video()
        self._write()
        self.env.close()

    def _end_video(self) -> None:
        if self.video_recorder:
            self.video_recorder.close()
        self.video_recorder = None

    def _write(self) -> None:
        name = f"{PREFIX}.episode_batch.{self._infix}.stats.json"
        Path(self.directory, name).write_text(json.dumps(self._stats))
        self._written_at = time.time()

    def get_total_steps(self) -> int:
        return self._total_steps

    def get_episode_rewards(self) -> list[float]:
        return self._stats["episode_rewards"]

    def get_episode_lengths(self) -> list[int]:
        return self._stats["episode_lengths"]
