"""What the replaceable parts have in common: choosers, reward trainers and learners."""

from __future__ import annotations

import dataclasses
from typing import Any

from rlhp.core.specs import EnvSpec


class Part:
    """`reads` names the settings that a class reads, besides those of its bases. A run refuses a
    setting that none of its parts reads.

    Attributes in capitals are its constants. A subclass may change them, and a run stores them.
    """

    reads: tuple[str, ...] = ()
    reads_for_images: tuple[str, ...] = ()

    @classmethod
    def settings_read(cls, settings: Any, spec: EnvSpec) -> set[str]:
        """Override it for a setting that is read only in some runs."""
        lists = ("reads", "reads_for_images") if spec.image_shape else ("reads",)
        return {name for kind in cls.__mro__ for x in lists for name in vars(kind).get(x, ())}

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        """Raise `UsageError` if it cannot work in this environment with these settings."""

    @classmethod
    def constants(cls) -> dict[str, Any]:
        names = (name for name in dir(cls) if name.isupper() and not name.startswith("_"))
        return {name: _plain(getattr(cls, name)) for name in names}


def _plain(value: Any) -> Any:
    """As JSON holds it."""
    if isinstance(value, type) and issubclass(value, Part):
        return value.constants()
    if dataclasses.is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [*map(_plain, value)]
    return value if value is None or isinstance(value, (str, int, float)) else repr(value)
