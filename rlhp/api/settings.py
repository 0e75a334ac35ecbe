"""A script's keywords, in the form that the flags give."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from rlhp.config import files
from rlhp.system import user_code
from rlhp.system.errors import UsageError


def as_flags(settings: dict[str, Any]) -> dict[str, Any]:
    env = settings.get("env")
    if hasattr(env, "step") and hasattr(env, "reset") and not isinstance(env, type):
        raise UsageError(
            "env must be an id or a function, not an environment: rlhp makes many copies of it. "
            "Pass its class, or a function that makes one."
        )

    def as_flag(value: Any) -> Any:
        if isinstance(value, dict):
            arrays = (np.generic, np.ndarray)
            return {k: x.tolist() if isinstance(x, arrays) else x for k, x in value.items()}
        if isinstance(value, (os.PathLike, np.generic)):
            return value.item() if isinstance(value, np.generic) else os.fspath(value)
        return user_code.name_of(value) if callable(value) else value

    return {name: files.as_setting(name, as_flag(value)) for name, value in settings.items()}
