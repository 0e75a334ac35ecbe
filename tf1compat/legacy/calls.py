"""Give a function whose parameters have changed the ones that old programs call it with."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, Mapping


def as_before(
    function: Callable[..., Any],
    later: str = "",
    renamed: Mapping[str, str] | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`later` names the parameters that have since been put between the old ones, `renamed` maps
    old names to today's, and `defaults` has the old values. Today's keywords still work."""
    new_names, old_defaults = dict(renamed or {}), dict(defaults or {})
    signature = _old_signature(function, later.split(), new_names, old_defaults)
    places = [p.name for p in signature.parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    today = list(inspect.signature(function).parameters)
    unmoved = min(
        (today.index(name) for name in later.split() if name in today), default=len(today)
    )

    @functools.wraps(function)
    def called_as_before(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(places):
            raise TypeError(f"{function.__name__} takes at most {len(places)} positional arguments")
        unset = {name: old_defaults[name] for name in places[len(args) :] if name in old_defaults}
        given = {**unset, **dict(zip(places[unmoved:], args[unmoved:])), **kwargs}
        for old in new_names.keys() & given.keys():
            given.setdefault(new_names[old], given.pop(old))
        return function(*args[:unmoved], **given)

    vars(called_as_before)["__signature__"] = signature
    return called_as_before


def _old_signature(
    function: Callable[..., Any],
    later: list[str],
    renamed: dict[str, str],
    defaults: dict[str, Any],
) -> inspect.Signature:
    old_names = {new: old for old, new in renamed.items()}
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        name = parameter.name
        parameter = parameter.replace(default=defaults.get(name, parameter.default))
        if name in old_names:
            parameters.append(parameter.replace(name=old_names[name]))
            parameter = parameter.replace(default=None)
        if name in later or name in old_names:
            parameter = parameter.replace(kind=parameter.KEYWORD_ONLY)
        parameters.append(parameter)
    return inspect.Signature(sorted(parameters, key=lambda parameter: parameter.kind))
