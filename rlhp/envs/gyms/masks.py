"""Find out from an environment which of its actions are legal."""

from __future__ import annotations

from typing import Any, Callable, Mapping

import numpy as np

from rlhp.envs.spaces import Actions
from rlhp.system.errors import RunError

KEY, METHOD = "action_mask", "action_masks"


def method_of(env: Any) -> Callable[[], Any] | None:
    """That of the outermost wrapper which has one."""
    method = getattr(env, METHOD, None)
    if callable(method):
        return method  # type: ignore[no-any-return]
    inner = getattr(env, "__dict__", {}).get("env")
    return None if inner is None else method_of(inner)


def given_by(info: Any, method: Callable[[], Any] | None) -> Any:
    """The mask in `info` or, failing that, the method's. None if there is neither."""
    given = info.get(KEY) if isinstance(info, Mapping) else None
    return method() if given is None and method else given


def _values(given: Any) -> np.ndarray:
    if isinstance(given, Mapping):
        given = [given[key] for key in sorted(given)]
    if isinstance(given, (list, tuple)) and not all(map(np.isscalar, given)):
        return np.concatenate([[], *(_values(part) for part in given if part is not None)])
    return np.ravel(given)


def flattened(given: Any, actions: Actions) -> np.ndarray:
    """One value for each option of each discrete part. Without a mask, all are legal."""
    if given is None:
        return np.ones(sum(actions.sizes), np.float32)
    return checked(_values(given)[None], actions)[0]  # type: ignore[no-any-return]


def for_policy(given: Any, actions: Actions) -> np.ndarray:
    """The part "mask" of a frame."""
    return actions.options(flattened(given, actions)[None])[0] > 0  # type: ignore[no-any-return]


def checked(rows: np.ndarray, actions: Actions) -> np.ndarray:
    """Of `[copies, values]`."""
    if rows.shape[1] != sum(actions.sizes):
        problem = f"has {rows.shape[1]} values"
    elif rows.dtype.kind not in "biuf" or not ((rows == 0) | (rows == 1)).all():
        problem = (
            f"holds {next((x for x in rows.ravel().tolist() if x not in (0, 1)), 'objects')!r}"
        )
    else:
        return rows.astype(np.float32)
    raise RunError(
        f"The action mask {problem}. It needs one for each of the "
        f"{' + '.join(map(str, actions.sizes))} options: 1 if that is legal, and 0 if not."
    )
