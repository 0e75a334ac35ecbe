"""Orders and reports as they travel. A report may hold tens of megabytes of frames, and the actor
waits while it passes through the ps, so they are compressed."""

from __future__ import annotations

from typing import Any

import numpy as np
import zstandard

from rlhp.core.bundle import Bundle
from rlhp.training.rollouts.messages import CODEC, Lost, Order, Report

LEVEL = 1  # a quick one, since the actor waits for the compression too


def seal(message: Order | Report | Lost, order_id: list[Any]) -> Bundle:
    """The id of the order, or of the one that is answered, can be read without opening the letter."""
    packed = zstandard.compress(CODEC.encode(message).to_bytes(), LEVEL)
    return Bundle({"id": order_id}, {"packed": np.frombuffer(packed, np.uint8)})


def unseal(letter: Bundle) -> Any:
    return CODEC.decode(Bundle.from_bytes(zstandard.decompress(letter.arrays["packed"].tobytes())))
