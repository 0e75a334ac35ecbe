"""PyAV writes the videos whose timestamps matter, so that the reader is not checked by its own tool."""

import dataclasses
import subprocess
from fractions import Fraction

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from rlhp.media.decoding import DamagedVideo
from rlhp.media.video_in import Video
from tests.rlhp.importers.recordings import greys, write_video


def read(path, fps=None):
    video = Video(path.suffix, path.read_bytes())
    fps = fps or video.timing().fps
    return dataclasses.replace(video, count=video.timing().count(fps), fps=fps)


def levels(video, numbers=None):
    return np.mean(video.pictures(range(video.count) if numbers is None else numbers), (1, 2, 3))


def ffmpeg(*words):
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *map(str, words)], check=True)


@pytest.mark.parametrize("ending", ["mp4", "mov", "mkv", "webm", "avi"])
def test_each_frame_is_found_in_order_and_by_seeking(tmp_path, ending):
    write_video(tmp_path / f"a.{ending}", greys(6 * np.arange(40)), fps=30)
    video = read(tmp_path / f"a.{ending}")
    assert (video.fps, video.count) == (30, 40)
    assert levels(video) == pytest.approx(6 * np.arange(40), abs=2.9)
    assert levels(video, [31, 31, 39]) == pytest.approx([186, 186, 234], abs=2.9)


@pytest.mark.parametrize("ending", ["mp4", "mkv"])
def test_a_variable_rate_is_read_by_its_timestamps(tmp_path, ending):
    av = pytest.importorskip("av")
    path, times = tmp_path / f"a.{ending}", [5000, 5100, 5200, 6200, 6300, 6400]
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 10, {"g": "2", "bf": "0"}, width=32, height=32)
        for time, pixels in zip(times, greys(40 * np.arange(6))):
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    video = read(path)
    assert video.fps == 10
    assert levels(video) == pytest.approx([0, 40, *[80] * 10, 120, 160, 200], abs=4)
    assert levels(video, [7, 12]) == pytest.approx([80, 120], abs=4)


def test_a_gif_keeps_its_pause_and_its_usual_rate(tmp_path):
    first, *rest = map(Image.fromarray, greys([0, 50, 100, 150]))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[1000, 50, 50, 50])
    video = read(tmp_path / "a.gif")
    assert video.fps == 20 and levels(video).tolist() == [0] * 20 + [50, 100, 150]
    as_format_2 = dataclasses.replace(video, count=4, fps=0)
    assert levels(as_format_2, [1, 3]).tolist() == [50, 150]


@pytest.mark.parametrize(
    "ending, codec", [("gif", ""), ("mov", "png"), ("webm", "libvpx-vp9 -pix_fmt yuva420p")]
)
def test_black_on_a_transparent_ground_can_be_seen(tmp_path, ending, codec):
    pixels, path = np.zeros((32, 32, 4), np.uint8), tmp_path / f"a.{ending}"
    pixels[:16, :, 3] = 255
    Image.fromarray(pixels).save(path if ending == "gif" else tmp_path / "a.png")
    if codec:
        ffmpeg("-loop", 1, "-i", tmp_path / "a.png", "-frames:v", 3, "-c:v", *codec.split(), path)
    (picture,) = read(path).pictures([0])
    assert [picture[4].mean(), picture[28].mean()] == pytest.approx([0, 128], abs=3)


def test_a_large_video_is_shrunk_and_a_trimmed_one_starts_where_it_was_cut(tmp_path):
    write_video(tmp_path / "a.mp4", greys(12 * np.arange(20), side=640))
    ffmpeg("-ss", 0.5, "-i", tmp_path / "a.mp4", "-c", "copy", tmp_path / "b.mp4")
    video = read(tmp_path / "b.mp4")
    assert video.pictures([0])[0].shape == (400, 400, 3)
    assert levels(video) == pytest.approx(12 * np.arange(5, 20), abs=3)


@pytest.mark.parametrize("ending", ["mp4", "mkv", "webm", "avi", "gif"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, ending):
    path, noise = (
        tmp_path / f"a.{ending}",
        np.random.default_rng(0).integers(0, 256, (20, 32, 32, 3)),
    )
    write_video(
        path, noise.astype(np.uint8), options=["-movflags", "faststart"] * (ending == "mp4")
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(DamagedVideo):
        levels(read(path))
