"""A script's keywords, in the form that the flags give."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from rlhp.config import files
from rlhp.system import importing
from rlhp.system.errors import UsageError


def as_flags(settings: dict[str, Any]) -> dict[str, Any]:
    if all(hasattr(settings.get("env"), name) for name in ("step", "reset")) and not isinstance(
        settings["env"], type
    ):
        raise UsageError(
            "env must be an id or a function, not an environment: rlhp makes many copies of it. "
            "Pass its class, or a function that makes one."
        )

    def as_flag(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: item.tolist() if isinstance(item, (np.generic, np.ndarray)) else item
                for key, item in value.items()
            }
        if isinstance(value, (os.PathLike, np.generic)):
            return value.item() if isinstance(value, np.generic) else os.fspath(value)
        return importing.name_of(value) if callable(value) else value

    return {name: files.as_setting(name, as_flag(value)) for name, value in settings.items()}
