"""Settings from a YAML or JSON file, under the flags' names."""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import Any, Iterable

import yaml

from rlhp.config.whole import FIELDS, check_setting, type_of
from rlhp.system.errors import UsageError

# A run's own config.json serves as a config file, apart from these.
METADATA_KEYS = ("format", "spec", "lesson", "changes", "constants")
_OF_THAT_RUN_ONLY = ("log_dir", "run_name", "job", "task_index")
_LISTS = ("observation_keys", "feature_names", "action_names", "charts")


def _without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    found: dict[Any, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key} is given twice. Keep one.")
        found[key] = value
    return found


class _Loader(yaml.SafeLoader):
    """Reads numbers as YAML 1.2 does. PyYAML's 1.1 takes 1e-3 for text, 010 for 8 and 1:30 for 90."""

    yaml_implicit_resolvers = {
        first: [row for row in rows if not row[0].endswith((":int", ":float", ":timestamp"))]
        for first, rows in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_whole_number(self, node: Any) -> int:
        return int(node.value, 0 if re.search("[xob]", node.value) else 10)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        _without_repeats((key.value, None) for key, _ in node.value)
        return super().construct_mapping(node, deep)


_DIGITS = r"\d+(_\d+)*"
for _tag, _pattern in {
    "int": rf"[-+]?({_DIGITS}|0x[\da-fA-F]+|0o[0-7]+|0b[01]+)$",
    "float": rf"[-+]?(({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][-+]?\d+)?|\.(inf|Inf|INF|nan|NaN))$",
}.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), "-+.0123456789"
    )
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_whole_number)


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        data = path.expanduser().read_bytes()
        if path.suffix.lower() == ".json":
            found = json.loads(data, object_pairs_hook=_without_repeats)
        else:
            found = yaml.load(data, _Loader)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        raise UsageError(f"Cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise UsageError(f"{path} must hold settings by name, such as `n_prefs: 100`.")
    return found


def as_setting(name: str, value: Any) -> Any:
    """A file's or a script's value in the form that the flag gives, checked."""
    kind = type_of(name) if name in FIELDS else None
    if kind in (int, float) and isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value)
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if name in _LISTS and isinstance(value, (list, tuple)):
        value = ",".join(map(str, value))
    check_setting(name, value)
    return value


def settings_in(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    if "spec" in stored:
        stored = {k: v for k, v in stored.items() if k not in (*METADATA_KEYS, *_OF_THAT_RUN_ONLY)}
    try:
        return {name: as_setting(name, value) for name, value in stored.items()}
    except UsageError as error:
        raise UsageError(f"In {path}: {error}") from None
