"""Recorded episodes and label files, as users have them."""

import subprocess

import imageio_ffmpeg
import numpy as np
from PIL import Image


def write_walks(folder, count=40, lengths=(12, 30), seed=0):
    """Return each episode's worth, which is the mean of its first feature."""
    folder.mkdir()
    rng, worths = np.random.default_rng(seed), {}
    for number in range(count):
        steps = rng.integers(*lengths)
        observations = rng.normal(size=3) + 0.1 * rng.normal(size=(steps + number % 2, 3))
        arrays = {"actions": rng.integers(3, size=steps), "rewards": observations[:steps, 0]}
        np.savez(folder / f"{number:03d}.npz", observations=observations, **arrays)
        worths[f"{number:03d}"] = observations[:, 0].mean()
    return worths


def write_table(path, rows, header="left,right,choice"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def greys(levels, side=32):
    return np.array([np.full((side, side, 3), level, np.uint8) for level in levels])


def write_video(path, frames, fps=10, options=()):
    if path.suffix == ".gif":
        first, *rest = map(Image.fromarray, frames)
        first.save(path, save_all=True, append_images=rest, duration=1000 // fps)
        return
    codec = "libvpx -q:v 1" if path.suffix == ".webm" else "libx264 -crf 0"
    height, width = frames[0].shape[:2]
    words = f"-y -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i - -c:v {codec} -pix_fmt yuv420p"
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *words.split(), *options, path]
    subprocess.run(command, input=np.array(frames).tobytes(), check=True)
