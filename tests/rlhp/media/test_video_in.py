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
from rlhp.system.errors import RunError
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


def as_hdr(colours, transfer):
    """The signal for ordinary colours, with white at 203 nits, by ITU-R BT.2087, BT.2100 and BT.2408."""
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    nits = 203 * (np.array(colours) / 255) ** 2.4 @ np.transpose(to_bt2020)
    if transfer == "smpte2084":
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luminance = nits @ [[0.2627], [0.6780], [0.0593]] / 1000
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
def test_a_phones_hdr_video_gives_ordinary_colours(tmp_path, transfer):
    colours = [(200, 40, 40), (40, 160, 60), (50, 70, 190), (128, 128, 128), (30, 30, 30)]
    signal = as_hdr(colours, transfer)
    luma = signal @ [0.2627, 0.6780, 0.0593]
    chroma = (signal[:, 2] - luma) / 1.8814, (signal[:, 0] - luma) / 1.4746
    planes = np.column_stack([64 + 876 * luma, *(512 + 896 * x for x in chroma)])
    planes.round().astype("<u2").repeat(32 * 32).tofile(tmp_path / "a.yuv")
    tags = "-color_primaries", "bt2020", "-color_trc", transfer, "-colorspace", "bt2020nc"
    raw = "-f", "rawvideo", "-pix_fmt", "yuv444p10le", "-s", "32x32", "-i", tmp_path / "a.yuv"
    ffmpeg(
        *tags,
        *raw,
        *tags,
        "-c:v",
        "libvpx-vp9",
        "-lossless",
        1,
        "-pix_fmt",
        "yuv420p10le",
        tmp_path / "a.mkv",
    )
    seen = np.array(read(tmp_path / "a.mkv").pictures(range(5)))[:, 16, 16].astype(int)
    assert seen == pytest.approx(np.array(colours), abs=14)  # ffmpeg 4 is 13 off, and 7 under 8


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    write_video(tmp_path / "a.mp4", greys([9, 99], 320), options=["-vf", "setsar=2"])
    assert read(tmp_path / "a.mp4").pictures([0])[0].shape == (200, 400, 3)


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


@pytest.mark.parametrize("count", [3, 300])
def test_a_video_that_was_written_in_part_is_not_kept(tmp_path, monkeypatch, count):
    """With few pictures, ffmpeg meets the limit on its file only after it has read them all."""
    cramped = tmp_path / "ffmpeg"
    cramped.write_text(
        f'#!/bin/sh\nulimit -c 0; ulimit -f 4\nexec {imageio_ffmpeg.get_ffmpeg_exe()} "$@"\n'
    )
    cramped.chmod(0o700)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(cramped))
    noise = np.random.default_rng(0).integers(256, size=(count, 64, 64, 3), dtype=np.uint8)
    with pytest.raises(RunError, match="ffmpeg failed with the status"):
        Video.encoded(noise)
