"""TensorFlow, imported when it is first used. So a part's class can be looked at without it."""

from __future__ import annotations

from typing import Any

import tf1compat


class _Deferred:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as when a tool inspects a module's names
            raise AttributeError(name)
        return getattr(tf1compat.tf, name)


tf: Any = _Deferred()
