"""Named arrays with JSON beside them: the form of checkpoints and of messages between roles."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import IO, Any, Dict

import numpy as np

Arrays = Dict[str, np.ndarray]
FORMAT = 4
_DAMAGE = zipfile.BadZipFile, zlib.error, ValueError, KeyError, EOFError, OSError, RuntimeError


class DamagedBundle(ValueError):
    """The bytes are cut short, altered, or not a bundle that this release can read."""


@dataclass
class Bundle:
    meta: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    format: int = FORMAT

    def put(self, group: str, arrays: Arrays) -> None:
        self.arrays.update({f"{group}/{name}": array for name, array in arrays.items()})

    def group(self, group: str) -> Arrays:
        prefix = f"{group}/"
        return {k[len(prefix) :]: v for k, v in self.arrays.items() if k.startswith(prefix)}

    def write(self, file: IO[bytes]) -> None:
        """An `.npz` file, whose zip checksums expose any damage."""
        header = json.dumps({"format": self.format, "meta": self.meta}).encode()
        entries: dict[str, Any] = {"header.json": np.frombuffer(header, np.uint8), **self.arrays}
        np.savez(file, **entries)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        self.write(buffer)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Bundle:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                files = ((name, io.BytesIO(archive.read(name))) for name in archive.namelist())
                arrays = {k[: -len(".npy")]: np.load(x, allow_pickle=False) for k, x in files}
            header = json.loads(arrays.pop("header.json").tobytes())
            version, meta = header["format"], header["meta"]
        except _DAMAGE as error:
            raise DamagedBundle(f"it is cut short, altered or of another kind ({error})") from error
        if version not in range(1, FORMAT + 1):
            raise DamagedBundle(f"it has format {version}, which needs a newer rlhp")
        return cls(meta, arrays, version)
