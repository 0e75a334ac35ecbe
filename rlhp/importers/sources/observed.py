"""Which of a robot data set's features make the observation."""

from __future__ import annotations

from typing import Sequence

from rlhp.config.declaring import suggestion
from rlhp.system.errors import UsageError

# A camera stays in its file, and is in colour. Other images, such as depths, are read as arrays.
CAMERA, IMAGE, NUMBERS = "camera", "image", "numbers"


def choose(kinds: dict[str, str], usual: Sequence[str], keys: Sequence[str]) -> list[str]:
    """The features that `keys` name, or else the `usual` ones. `kinds` has all that could be used.

    A key may be given without its beginning, as `wrist` for `observation.images.wrist`.
    """
    if not keys:
        has_camera = any(kinds[key] == CAMERA for key in usual)
        return sorted(key for key in usual if not (has_camera and kinds[key] == IMAGE))
    chosen, known = set(), sorted(kinds)
    for key in keys:
        fitting = [key] if key in kinds else [x for x in known if x.endswith(f".{key}")]
        if len(fitting) != 1:
            raise UsageError(
                f"The observation has no single part {key!r}: it has {', '.join(known)}."
                + suggestion(key, known)
            )
        chosen.update(fitting)
    return sorted(chosen)


def cameras_among(chosen: Sequence[str], kinds: dict[str, str]) -> list[str]:
    """Those that can stay in their files. Beside other images, a camera is read as an array too."""
    if any(kinds[key] == IMAGE for key in chosen):
        return []
    return [key for key in chosen if kinds[key] == CAMERA]
