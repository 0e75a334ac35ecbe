"""Let today's protobuf import the `_pb2.py` files that protoc wrote before 3.19.

Such a file holds its whole description as bytes, then spells it out again in calls and assignments.
protobuf 3 answered the calls from the bytes and ignored the assignments. Later ones refuse both.
"""

from __future__ import annotations

import ast
import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any

from tf1compat.core.imports import Interposed, after_import

_DESCRIPTOR = "google.protobuf.descriptor"
_REPEATING_CALLS = ("append", "RegisterExtension")


def install() -> None:
    after_import(_DESCRIPTOR, _answer_calls)
    sys.meta_path.insert(0, _Finder())


def _answer_calls() -> None:
    """The constructors still look their descriptor up, but first call a check that always fails."""
    descriptor = vars(sys.modules[_DESCRIPTOR])
    if descriptor["_USE_C_DESCRIPTORS"]:
        unchecked = SimpleNamespace(_CheckCalledFromGeneratedFile=lambda: None)
        members = {**vars(descriptor["_message"]), "Message": unchecked}
        descriptor["_message"] = SimpleNamespace(**members)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name.endswith("_pb2") else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        if b"_descriptor.FileDescriptor(" not in spec.loader.get_data(spec.origin):
            return None
        spec.loader = Interposed(spec.loader, _execute)
        return spec


def _execute(loader: Any, module: ModuleType) -> None:
    tree = ast.parse(loader.get_data(loader.path))
    # protobuf's implementation in pure Python runs these files as they are.
    if importlib.import_module(_DESCRIPTOR)._USE_C_DESCRIPTORS:
        tree.body = [statement for statement in tree.body if not _changes_a_descriptor(statement)]
    exec(compile(tree, loader.path, "exec"), vars(module))


def _changes_a_descriptor(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return isinstance(statement.targets[0], (ast.Attribute, ast.Subscript))
    called = getattr(getattr(statement, "value", None), "func", None)
    return getattr(called, "attr", "") in _REPEATING_CALLS
