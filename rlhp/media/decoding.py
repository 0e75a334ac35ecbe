"""Read video files by their own timestamps, with the ffmpeg that imageio-ffmpeg carries."""

from __future__ import annotations

import contextlib
import io
import re
import subprocess
import tempfile
from fractions import Fraction
from pathlib import Path
from typing import IO, Iterator, NamedTuple

import imageio_ffmpeg
import numpy as np

ENDINGS = (".mp4", ".mov", ".m4v", ".webm", ".mkv", ".avi")
# Named, or ffmpeg would follow a playlist that only pretends to be a video.
_CONTAINERS = "mov,matroska,avi"
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # ffmpeg's own drop the transparency
_HDR = re.compile(r"Video: .*\b(arib-std-b67|smpte2084)\b")  # HLG and PQ
# Paper white, 203 nits (ITU-R BT.2408), stays nearly white, and highlights are squeezed in above it.
_TO_SDR = (
    "format=yuv444p16le,zscale=tin={}:pin=bt2020:min=bt2020nc:t=linear:npl=203:agamma=0,"
    "format=gbrpf32le,zscale=p=bt709,tonemap=mobius:param=0.7:peak=5:desat=0,zscale=t=bt709,format=gbrp"
)
_TAG = re.compile(r"^(\[[^]]*\] *)+")


class DamagedVideo(ValueError):
    pass


class Timing(NamedTuple):
    """`fps` is the usual rate of its frames, and `first` the time of the first, in seconds.
    `decoder` is named if the usual one will not do, and `transfer` if the video is HDR."""

    seconds: float
    fps: float
    first: float = 0.0
    decoder: str = ""
    transfer: str = ""

    @classmethod
    def of(cls, durations: np.ndarray) -> Timing:
        """Pauses do not count towards the rate, and nor does the rounding of timestamps."""
        lasting = np.sort(durations[durations > 0])
        if not len(lasting):
            raise DamagedVideo("its frames have no times")
        middle, seconds = lasting[(len(lasting) - 1) // 2], float(lasting.sum())
        fps = float(1 / lasting[abs(lasting - middle) < middle / 2].mean())
        is_whole = abs(fps - round(fps)) * seconds < 0.1
        return cls(seconds, float(round(fps)) if is_whole else round(fps, 6))

    def count(self, fps: float) -> int:
        return max(1, round(self.seconds * fps))


def _ffmpeg(path: Path, level: str, *before: str) -> list[str]:
    start = [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-hide_banner", "-nostats", "-v", level]
    source = ["-format_whitelist", _CONTAINERS, "-i", f"file:{path.absolute()}"]
    return [*start, "-copyts", *before, *source, "-map", "0:V:0"]


def timing(path: Path) -> Timing:
    """From the list of its packets, which is quick: nothing is decoded."""
    listing = [*_ffmpeg(path, "level+info"), "-c", "copy", "-f", "framecrc", "-"]
    result = subprocess.run(listing, capture_output=True)
    said = result.stderr.decode(errors="replace")
    faults = re.findall(r"\[(?:error|fatal)\] (.*)|\[warning\] (.*corrupt.*)", said, re.I)
    unit = re.search(rb"#tb 0: (\S+)", result.stdout)
    rows = [line.split(b",") for line in result.stdout.splitlines() if line.startswith(b"0,")]
    # Trimming without encoding leaves packets that are flagged to be discarded.
    rows = [row for row in rows if not re.match(rb" F=0x[4-7]", b"".join(row[6:7]))]
    if faults or result.returncode or not unit or not rows:
        raise DamagedVideo("".join(faults[0]).strip() if faults else "it has no frames")
    decoded, shown, lasts = np.array([[int(cell) for cell in row[1:4]] for row in rows]).T
    ticks = np.sort(decoded if shown.min() < -(2**62) else shown)  # AVI keeps only the former
    tick = float(Fraction(unit[1].decode()))
    gaps = np.diff(ticks)
    last = lasts[np.argmax(shown)] or (gaps[-1] if len(gaps) else 0)
    codec = re.search(r"Video: (\w+)", said)
    has_alpha = codec and re.search(r"alpha_mode *: 1", said, re.I)
    found = Timing.of(np.append(gaps, last) * tick)
    decoder = _ALPHA_DECODERS.get(codec[1], "") if codec and has_alpha else ""
    hdr = _HDR.search(said)
    return found._replace(
        first=float(ticks[0] * tick), decoder=decoder, transfer=hdr[1] if hdr else ""
    )


def frames(
    path: Path,
    start: float,
    count: int,
    fps: float,
    side: int,
    decoder: str = "",
    transfer: str = "",
) -> Iterator[np.ndarray]:
    """What is shown at `count` moments from the timestamp `start`: RGBA, upright, in square pixels,
    and within `side`."""
    # The seek lands on the key frame before, so that a frame which is held across `start` is seen.
    seek = ["-noaccurate_seek", "-seek_timestamp", "1", "-ss", f"{start:.6f}"] * (start > 0)
    shrink = f"min(1,{side}/max(iw*sar,ih))"
    filters = (
        f"settb=AVTB,setpts=PTS-({start:.6f})/TB,fps={fps}:start_time=0,"
        f"scale='max(1,round(iw*sar*{shrink}))':'max(1,round(ih*{shrink}))':flags=area"
    )
    filters += f",{_TO_SDR.format(transfer)}" if transfer else ""
    command = [
        *_ffmpeg(path, "error", "-xerror", *seek, *["-c:v", decoder] * bool(decoder)),
        *("-vf", filters, "-frames:v", str(count), "-pix_fmt", "rgba"),
        *("-c:v", "pam", "-f", "image2pipe", "-"),
    ]
    with contextlib.ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile())
        process = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, bufsize=2**20)
        )
        stack.callback(process.kill)
        assert process.stdout
        last = None
        for last in _images(process.stdout):
            count -= 1
            yield last
        if process.wait() or last is None:
            errors.seek(0)
            said = io.TextIOWrapper(errors, errors="replace").readline().strip()
            raise DamagedVideo(_TAG.sub("", said) or "it has no frames there")
    yield from [last] * count  # some releases of ffmpeg cut the last frame's time short


def _images(stream: IO[bytes]) -> Iterator[np.ndarray]:
    while stream.readline():
        header = dict(stream.readline().split() for _ in range(5))
        stream.readline()
        height, width = int(header[b"HEIGHT"]), int(header[b"WIDTH"])
        yield np.frombuffer(stream.read(height * width * 4), np.uint8).reshape(height, width, 4)
