"""NVIDIA's cards: which ones this machine has, and what each generation needs. Needs no TensorFlow.

`python -m tf1compat.core.cards` prints what pip should install for them, one requirement a line.
"""

from __future__ import annotations

import shutil
import sys
from typing import NamedTuple, Sequence

from tf1compat.core import children
from tf1compat.core.packages import CUDNN, Release, installed_versions, release

TF1_IMAGE, TF2_IMAGE = "23.03-tf1-py3", "25.02-tf2-py3"
# The last cuDNN that holds code for compute capabilities below 7.5.
LAST_FULL_CUDNN = "9.10.2.21"


class Card(NamedTuple):
    """`capability` is `()` where the driver is too old to tell it."""

    name: str
    capability: Release


class Generation(NamedTuple):
    """`pins` go with TensorFlow 2's wheel; None if that has no code for these cards."""

    least: Release
    pins: tuple[str, ...] | None
    images: tuple[str, ...]


# docs/install.md has this table with its sources.
GENERATIONS = (
    Generation((10, 0), None, (TF2_IMAGE,)),
    Generation((7, 5), (), (TF2_IMAGE, TF1_IMAGE)),
    Generation((6, 0), (f"{CUDNN}<={LAST_FULL_CUDNN}",), (TF1_IMAGE,)),
    Generation((0, 0), None, ()),
)


def generation_of(card: Card) -> Generation:
    # What serves the oldest cards that the wheel knows also serves the later ones.
    return next(row for row in GENERATIONS if (card.capability or (6, 0)) >= row.least)


def find_cards(seconds: float = 30) -> tuple[list[Card], str]:
    """Ask nvidia-smi, if there is one, for the cards and the driver's version, or raise `ChildError`."""
    program = shutil.which("nvidia-smi")
    if not program:
        return [], ""

    def query(fields: str) -> list[list[str]]:
        command = [str(program), f"--query-gpu={fields}", "--format=csv,noheader"]
        lines = children.run(command, "nvidia-smi", seconds).splitlines()
        return [line.split(", ") for line in lines if ", " in line]

    try:
        rows = query("name,driver_version,compute_cap")
    except children.ChildError:  # Older drivers do not know the last field.
        rows = query("name,driver_version")
    cards = [Card(name, release("".join(capability))) for name, _, *capability in rows]
    return cards, rows[0][1] if rows else ""


def requirements(cards: Sequence[Card], version: str) -> list[str]:
    """What gives TensorFlow 2's wheel the libraries for `cards`; nothing if it can use none."""
    served = [row.pins for row in map(generation_of, cards) if row.pins is not None]
    pins = sorted({pin for row in served for pin in row})
    return [f"tensorflow[and-cuda]=={version}", *pins] if served else []


if __name__ == "__main__":
    try:
        for requirement in requirements(find_cards()[0], installed_versions()["tensorflow"]):
            print(requirement)
    except children.ChildError as error:
        sys.exit(str(error))
