"""Find and make an environment by its name: a registered id, or the user's own function."""

from __future__ import annotations

import difflib
import functools
import importlib
import importlib.util
import inspect
import sys
from typing import Any, Callable

from rlhp.config.declaring import suggestion
from rlhp.envs import moving_dot
from rlhp.envs.atari import emulator
from rlhp.envs.gyms.adapter import takes
from rlhp.system import user_code
from rlhp.system.errors import UsageError

LIBRARIES = [name for name in ("gymnasium", "gym") if importlib.util.find_spec(name)]
_ATARI_PACKAGES = ("ale_py", "gym.envs.atari", "shimmy")


def _registered(library: Any) -> dict[str, Any]:
    registry = library.envs.registry
    return registry if isinstance(registry, dict) else {spec.id: spec for spec in registry.all()}


def _entry_point(registration: Any) -> Any:
    return getattr(registration, "entry_point", None) or getattr(registration, "_entry_point", None)


def _registration(name: str) -> tuple[Any, Any] | None:
    """The library that has this id in this process, and its record."""
    libraries = (sys.modules[library] for library in LIBRARIES if library in sys.modules)
    return next(
        ((lib, _registered(lib)[name]) for lib in libraries if name in _registered(lib)), None
    )


def is_users_own(name: str) -> bool:
    found = _registration(name)
    return found is not None and not str(_entry_point(found[1])).startswith(_ATARI_PACKAGES)


def known_only_here(name: str) -> Callable[..., Any] | None:
    """What a child process needs in order to make the environment, beyond its name."""
    found = _registration(name)
    if user_code.given_as_object(name) or not found:
        return user_code.given_as_object(name)
    return functools.partial(_make_registered, found[0].__name__, found[1])


def _make_registered(library_name: str, registration: Any, **kwargs: Any) -> Any:
    library = importlib.import_module(library_name)
    registry = library.envs.registry
    getattr(registry, "env_specs", registry)[registration.id] = registration
    entry_point = _entry_point(registration)
    if isinstance(entry_point, str):
        entry_point = user_code.find(entry_point)
    if not hasattr(library.Env, "render_mode") or not takes(entry_point, "render_mode", True):
        kwargs.pop("render_mode", None)
    is_mujoco = getattr(entry_point, "__module__", "").startswith("gymnasium.envs.mujoco")
    if is_mujoco and "render_mode" in kwargs and not any("camera" in key for key in kwargs):
        kwargs["camera_name"] = "track"  # the default one stands still, and loses the body
    _require_arguments(registration.id, entry_point, kwargs, _made_by(library))
    return library.make(registration.id, **kwargs)


def _made_by(library: Any) -> set[str]:
    """The arguments that the library's `make` takes for itself."""
    return set(inspect.signature(library.make).parameters) - {"id", "kwargs"}


def _require_arguments(
    name: str, function: Any, kwargs: dict[str, Any], others: Any = None
) -> None:
    """With `others`, which a registry handles, it also gives arguments of its own."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    for key in set(kwargs) - set(others or ()):
        if not takes(function, key, by_any_keyword=True):
            known = [*signature.parameters, *(others or ())]
            hint = suggestion(key, known) or f" It takes {', '.join(known) or 'none'}."
            raise UsageError(f"{name} has no argument {key!r}, which --env_kwargs gives.{hint}")
    if others is None:
        try:
            signature.bind(**kwargs)
        except TypeError as error:
            raise UsageError(
                f"{name} cannot be made: {error}. Give its arguments as JSON, with --env_kwargs."
            ) from None


def make(name: str, factory: Any, kwargs: dict[str, Any], pictures: bool) -> Any:
    module, _, env_id = name.rpartition(":")
    if module and not factory:
        if "<" in env_id or all(part.isidentifier() for part in env_id.split(".")):
            factory = user_code.find(name)
        else:
            user_code.import_module(module)  # as in gym: `module:Id-v0` imports what registers it
    if not factory:
        known = [key for lib in map(importlib.import_module, LIBRARIES) for key in _registered(lib)]
        factory = known_only_here(env_id)
        if not factory:
            raise UsageError(f"Unknown environment {name!r}. {_suggest(env_id, known)}")
    if pictures and takes(factory, "render_mode", by_any_keyword=True):
        kwargs = {"render_mode": "rgb_array", **kwargs}
    _require_arguments(name, factory, kwargs)
    return factory(**kwargs)


def _suggest(name: str, registered: list[str]) -> str:
    def stem(env_id: str) -> str:
        return env_id.lower().split("/")[-1].split("-v")[0].replace("noframeskip", "")

    others = [key for key in registered if "/" not in key and not emulator.canonical_name(key)]
    known = {stem(key): key for key in [*sorted(others), *emulator.games(), moving_dot.NAMES[0]]}
    close = [known[match] for match in difflib.get_close_matches(stem(name), list(known))]
    return f"Did you mean {' or '.join(close)}? " * bool(close) + (
        f"If a package registers it, write module:Id, as in my_package:{name}. A function that "
        "makes one is package.module:factory."
    )
