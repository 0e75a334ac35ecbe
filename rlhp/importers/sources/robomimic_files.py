"""Episodes in one of robomimic's HDF5 files, as MimicGen, RoboCasa and LIBERO also write them."""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from rlhp.importers.sources import observed
from rlhp.importers.sources.recording import MAX_BYTES, Recording, Source, is_image
from rlhp.system.errors import UsageError

ENDINGS = (".hdf5", ".h5")
USUAL_FPS = 20.0  # robosuite's


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """The group that holds the episodes."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            if "data" not in file:
                raise ValueError(f"it has {', '.join(file) or 'nothing'}, and no group named data")
            yield file["data"]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{path} cannot be read as one of robomimic's files: {error}. Check that it was "
            "downloaded whole, and that nothing is still writing it."
        ) from None


def open_file(path: Path, keys: list[str]) -> Source:
    with _opened(path) as data:
        numbered = filter(None, (re.fullmatch(r".*?(\d+)", name) for name in data))
        numbers = dict(sorted(((x[0], int(x[1])) for x in numbered), key=lambda item: item[1]))
        if not numbers:
            raise ValueError("it has no groups such as data/demo_0")
        parts = data[next(iter(numbers))].get("obs") or {}
        kinds = {key: _kind(x) for key, x in parts.items() if _is_numbers(x)}
        if not kinds:
            raise UsageError(
                f"{path} holds no observations. robomimic's dataset_states_to_obs.py makes them "
                "from a file of the simulator's states."
            )
        chosen = observed.choose(kinds, list(kinds), keys)
        unused = [f"obs/{key}" for key in parts if key not in chosen and not keys]

    def read() -> Iterator[Recording]:
        with _opened(path) as data:
            for name, number in numbers.items():
                yield _recording(path, data, name, number, {key: kinds[key] for key in chosen})

    return Source(path.stem, len(numbers), read, None, chosen, unused, is_numbered=True)


def _is_numbers(array: Any) -> bool:
    return hasattr(array, "dtype") and array.dtype.kind in "biuf"


def _kind(array: Any) -> str:
    if not is_image(array.shape[1:], array.dtype):
        return observed.NUMBERS
    is_colour = array.dtype == np.uint8 and array.shape[3:] == (3,)
    return observed.CAMERA if is_colour else observed.IMAGE


def _recording(path: Path, data: Any, name: str, number: int, kinds: dict[str, str]) -> Recording:
    """`dones` are not read: they mark success or the last step, and no ending of the task's own."""
    demo, where = data[name], f"{path}, {name}"
    parts = {key: demo["obs"][key] for key in kinds}
    cameras = observed.cameras_among(list(kinds), kinds)
    size = sum(x.size * x.dtype.itemsize for key, x in parts.items() if key not in cameras)
    if size > MAX_BYTES:
        raise UsageError(
            f"{where} takes {size // 2**20} MiB, and the limit is {MAX_BYTES // 2**20}. Choose "
            "fewer parts with --observation_keys."
        )
    lengths = {len(array) for array in parts.values()}
    if len(lengths) > 1:
        raise UsageError(f"{where}: its observations have {sorted(lengths)} rows, and must agree.")
    (rows,) = lengths
    setup = _json(data, "env_args")
    fps = float(setup.get("env_kwargs", {}).get("control_freq") or USUAL_FPS)
    upside_down = _text(data, "macros_image_convention") == "opengl"
    arrays = {key: x[()] for key, x in parts.items() if key not in cameras}
    for key in arrays if upside_down else ():
        arrays[key] = arrays[key] if kinds[key] == observed.NUMBERS else arrays[key][:, ::-1]
    place = {"fps": fps, "upside_down": upside_down}
    return Recording(
        name,
        where,
        arrays,
        actions=demo["actions"][()] if "actions" in demo else None,
        rewards=demo["rewards"][()] if "rewards" in demo else None,
        cameras={key: (str(path.resolve()), {"key": parts[key].name, **place}) for key in cameras},
        fps=fps,
        task=str(
            _json(demo, "ep_meta").get("lang")
            or _json(data, "problem_info").get("language_instruction")
            or setup.get("env_name", "")
        ),
        keys={"index": np.arange(rows), "episode_index": np.full(rows, number)},
    )


def _text(group: Any, name: str) -> str:
    value = group.attrs.get(name, "")
    return value.decode() if isinstance(value, bytes) else str(value)


def _json(group: Any, name: str) -> dict[str, Any]:
    return json.loads(_text(group, name) or "{}")
