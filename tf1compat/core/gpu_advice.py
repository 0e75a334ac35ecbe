"""Why TensorFlow cannot use a card that the driver shows, and the way out. Needs no TensorFlow."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from typing import NamedTuple, Sequence

from tf1compat.core.cards import (
    LAST_FULL_CUDNN,
    TF1_IMAGE,
    TF2_IMAGE,
    Card,
    generation_of,
    requirements,
)
from tf1compat.core.packages import CUDNN, python_command, release

MEND_THE_DRIVER = "Reboot if the NVIDIA driver was just updated; else install it again."
_CUDA_12_DRIVER = 525
_NVCC = os.path.join(sysconfig.get_path("purelib"), "nvidia", "cuda_nvcc")

# What a failed GPU's message may hold, and the fix. The first match counts.
GPU_FIXES = (
    (
        r"out.of.memory|\bOOM|ALLOC_FAILED|Dst tensor is not",
        "Free the card: nvidia-smi lists what holds its memory.",
    ),
    (r"driver version is insufficient", "Update the NVIDIA driver, or use an older CUDA."),
    (
        r"no kernel image|INVALID_PTX|UNSUPPORTED_PTX|did not finish",
        "This TensorFlow may have no kernels for the card: use a newer one, or NVIDIA's image.",
    ),
    (
        r"libdevice|ptxas|JIT compilation|PTX compilation",
        "TensorFlow compiles some kernels as it runs, with CUDA 12's libdevice and ptxas. Run: "
        f"{python_command('pip', 'install', 'nvidia-cuda-nvcc-cu12')}. If /usr/local/cuda is "
        f"another CUDA, which is tried first, also set XLA_FLAGS=--xla_gpu_cuda_data_dir={_NVCC}",
    ),
    (
        r"cudnn|DNN library|No DNN|convolution algorithm|No algorithm worked",
        "Install the cuDNN this TensorFlow was built for, and take others off LD_LIBRARY_PATH.",
    ),
    (r"", "See the whole error with: " + python_command("tf1compat.session.probe") + " {device}"),
)


class Build(NamedTuple):
    """The installed TensorFlow. `cudnn` is the version of pip's cuDNN, if there is one."""

    version: str
    cuda: bool
    by_nvidia: bool
    cudnn: str = ""

    @property
    def is_tf1(self) -> bool:
        return self.version.startswith("1.")


class Advice(NamedTuple):
    cause: str
    fix: str


def misfit(cards: Sequence[Card], build: Build) -> Advice | None:
    """What the table of generations holds against this TensorFlow on one of `cards`."""
    for card in cards:
        row = generation_of(card)
        if build.by_nvidia:
            culprit = "this image of NVIDIA's"
            fits = (TF1_IMAGE if build.is_tf1 else TF2_IMAGE) in row.images
        elif build.is_tf1:
            culprit = "TensorFlow 1's public wheel, which stops at CUDA 10.0,"
            fits = card.capability < (8, 0)
        elif row.pins:
            culprit = f"cuDNN {build.cudnn}"
            fits = release(build.cudnn) <= release(LAST_FULL_CUDNN)
        else:
            culprit, fits = "TensorFlow's wheel", row.pins is not None
        if card.capability and not fits:
            capability = ".".join(map(str, card.capability))
            cause = f"{culprit} has no code for the {card.name} (compute capability {capability})"
            return Advice(cause, _way_to_use(card, build))
    return None


def why_unseen(cards: Sequence[Card], build: Build, driver: str = "") -> Advice:
    """For cards that TensorFlow does not list."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if is_hidden():
        return Advice(f"CUDA_VISIBLE_DEVICES={visible!r} hides every card", "Unset it.")
    if sys.platform == "win32" and not build.is_tf1:
        return Advice("TensorFlow 2.11 and later use no GPU on Windows", "Install it in WSL 2.")
    found = misfit(cards, build)
    # A card that nothing serves must not hide that the others only lack their libraries.
    lacking = not (build.cudnn or build.by_nvidia or build.is_tf1) and requirements(cards, "")
    if found and not lacking:
        return found
    if build.by_nvidia:
        fix = "Update the driver to one that NVIDIA's notes for this build ask for."
        return Advice("the driver may be too old for this image", fix)
    if build.is_tf1:
        cause = "TensorFlow 1 needs the tensorflow-gpu package, CUDA 10.0 and cuDNN 7"
        return Advice(cause, f"Install those. Or: {_way_to_use(cards[0], build)}")
    if driver and release(driver) < (_CUDA_12_DRIVER,):
        fix = f"Update the NVIDIA driver to {_CUDA_12_DRIVER} or later."
        return Advice(f"driver {driver} is too old for CUDA 12", fix)
    install = python_command("pip", "install", *requirements(cards, build.version))
    if not build.cuda:
        return Advice("this TensorFlow is a CPU build", f"Uninstall it, then run: {install}")
    if not build.cudnn:
        return Advice("CUDA's libraries are missing", f"Run: {install}")
    also = f"check CUDA_VISIBLE_DEVICES={visible!r}, " if visible else ""
    return Advice(
        f"CUDA does not start, although {CUDNN} is installed",
        f"Take other CUDAs off LD_LIBRARY_PATH, {also}and complete the libraries: {install}",
    )


def is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def fix_for_failure(message: str, device: str, cards: Sequence[Card], build: Build | None) -> str:
    """For a GPU that TensorFlow lists, and that failed its test with `message`."""
    fix = next(fix for sign, fix in GPU_FIXES if re.search(sign, message, re.I))
    found = build and fix != GPU_FIXES[0][1] and misfit(cards, build)
    return f"It seems that {found.cause}. {found.fix}" if found else fix.replace("{device}", device)


def _way_to_use(card: Card, build: Build) -> str:
    row = generation_of(card)
    if row.pins and not (build.by_nvidia or build.is_tf1):
        return f"Run: {python_command('pip', 'install', *requirements([card], build.version))}"
    ways = [f"NVIDIA's TensorFlow image {' or '.join(row.images)}"] if row.images else []
    if row.pins is not None:
        ways.append(f"pip's {' with '.join(['tensorflow[and-cuda]', *row.pins])} on Python 3.10+")
    return f"Use {', or '.join(ways) or 'the CPU, or a card of compute capability 6.0 or later'}."
