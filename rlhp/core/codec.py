"""Typed values as bundles and back, with no pickles: only the listed dataclasses can be made."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from rlhp.core.bundle import Bundle


class Codec:
    """Handles JSON's types, arrays, bytes and these dataclasses. Tuples come back as lists."""

    def __init__(self, *classes: type) -> None:
        self._classes = {kind.__name__: kind for kind in classes}

    def encode(self, value: Any) -> Bundle:
        bundle = Bundle()

        def plain(item: Any) -> Any:
            if isinstance(item, (np.ndarray, np.generic, bytes)):
                key, is_bytes = str(len(bundle.arrays)), isinstance(item, bytes)
                bundle.arrays[key] = np.frombuffer(item, np.uint8) if is_bytes else np.asarray(item)
                return {"bytes" if is_bytes else "array": key}
            if type(item).__name__ in self._classes:
                fields = {f.name: plain(getattr(item, f.name)) for f in dataclasses.fields(item)}
                return {type(item).__name__: fields}
            if isinstance(item, dict):
                return {"dict": {key: plain(inner) for key, inner in item.items()}}
            return [plain(inner) for inner in item] if isinstance(item, (list, tuple)) else item

        bundle.meta["value"] = plain(value)
        return bundle

    def decode(self, bundle: Bundle) -> Any:
        def typed(item: Any) -> Any:
            if not isinstance(item, dict):
                return [typed(inner) for inner in item] if isinstance(item, list) else item
            ((kind, inside),) = item.items()
            if kind in ("array", "bytes"):
                return bundle.arrays[inside] if kind == "array" else bundle.arrays[inside].tobytes()
            fields = {name: typed(inner) for name, inner in inside.items()}
            if kind == "dict":
                return fields
            # Stored steps may have a field that their class has lost since.
            known = {field.name for field in dataclasses.fields(self._classes[kind])}
            return self._classes[kind](**{k: x for k, x in fields.items() if k in known})

        return typed(bundle.meta["value"])
