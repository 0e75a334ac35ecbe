"""A camera whose frames are stored one by one, in a column of a Parquet file or an HDF5 array."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any, Iterator

import numpy as np
from PIL import Image

from rlhp.media.pictures import within
from rlhp.system.errors import UsageError
from rlhp.system.user_code import extra


def frames(path: Path, place: dict[str, Any], times: np.ndarray, side: int) -> Iterator[np.ndarray]:
    """What it shows at these seconds, within `side`.

    `place` has the `key` of the column or array, and its `fps`. In a Parquet file it has the
    `episode` too, and in an HDF5 file whether the frames are `upside_down`.
    """
    rows = (times * place["fps"] + 1e-6).astype(int)
    read = _from_parquet if "episode" in place else _from_hdf5
    try:
        for picture in read(path, place, rows):
            yield within(picture, side)
    except (OSError, ValueError, LookupError) as error:
        raise UsageError(f"{place['key']} in {path} cannot be read: {error}.") from None


def _from_parquet(path: Path, place: dict[str, Any], rows: np.ndarray) -> Iterator[np.ndarray]:
    table = extra("pyarrow.parquet", "parquet", "LeRobot data sets").read_table(
        path, columns=[place["key"], "index"], filters=[("episode_index", "==", place["episode"])]
    )
    for cell in table.sort_by("index")[place["key"]].take(rows):
        yield np.asarray(decoded(cell.as_py()).convert("RGB"))


def decoded(cell: dict[str, Any]) -> Image.Image:
    if not cell.get("bytes"):
        raise ValueError(f"it only names its image {cell.get('path')}, and does not hold it")
    return Image.open(io.BytesIO(cell["bytes"]))


def _from_hdf5(path: Path, place: dict[str, Any], rows: np.ndarray) -> Iterator[np.ndarray]:
    import h5py

    with h5py.File(path, "r") as file:
        images = file[place["key"]][rows[0] : rows[-1] + 1]
    for row in rows - rows[0]:
        yield images[row, ::-1] if place["upside_down"] else images[row]
