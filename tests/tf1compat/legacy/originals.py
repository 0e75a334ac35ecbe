"""What the names of TensorFlow 1.15 and numpy 1.18 really are, and how the launcher's differ.

To record them again: .venv-legacy/bin/python -m tests.tf1compat.legacy.originals
"""

import contextlib
import importlib
import inspect
import json
import lzma
import re
import sys
import warnings
from pathlib import Path
from types import ModuleType

from tf1compat.legacy.tensorflow import moves
from tf1compat.legacy.tensorflow.tables import MODULES, NAMES

RECORD = Path(__file__).with_name("originals.json.xz")
REQUIRED, OTHER = "<required>", "<other>"
# These are other libraries, or the same API over again.
_PASSED_OVER = {"compat", "raw_ops", "contrib", "python", "core", "compiler", "tools", "examples"}
_OPERATORS = ("+", "-", "*", "//", "%", "**", "<<", ">>", "&", "|", "^")
# What these come to, with the type, is recorded too.
EXPRESSIONS = [
    *(
        form.format(f"np.{kind}({narrow})", operator, number)
        for kind in ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64")
        for operator in _OPERATORS[: 6 if kind == "uint64" else None]
        for narrow, number in [(120, 5), (9, 100_000 if operator in _OPERATORS[:5] else 17)]
        for form in (
            "{0} {1} {2}",
            "{2} {1} {0}" if operator not in ("**", "<<", ">>") else "-{2} * {0}",
        )
    ),
    *(
        form.format(f"np.{kind}(120)", f"np.array(120, np.{kind})")
        for kind in ("uint8", "int8", "int16", "uint32", "uint64")
        for form in (
            "np.add({0}, 100), np.subtract(3, {0}), np.multiply({1}, 70_000), np.power({0}, 3)",
            "np.maximum({0}, 0), np.minimum(300, {1}), np.divmod({0}, -7), np.hypot({0}, 50)",
            "np.clip({0}, 0, 255), {1}.clip(-1, 100), np.where(True, {0}, 0)",
            "{1} + 100, 3 - {1}, {1} * 100, {1} ** 3, {1} // -1, {1} % 300, {1} > -1",
            "np.add({0}, 100, out=np.zeros((), float)), np.add({0}, {1}), np.add({0}, 1.5)",
            "np.add({0}, 100, dtype=np.float32), np.add({1}[None], 100), np.negative({1})",
        )
    ),
    "np.left_shift(np.uint8(200), 8), np.array(200, np.uint8) << 8, 256 | np.array(1, np.uint8)",
    "np.array(200, np.int16).__iadd__(100), np.add(1, 2), np.abs(-3)",
    "np.squeeze(np.full(1, 200, np.uint8)) + 100, np.full(2, 200, np.uint8)[..., 0] * 2",
    "sum(np.full(9, 200, np.uint8))",
    "np.full((2, 2), 200, np.uint8)[0, 0] + 100",
    "np.full(9, 200, np.uint8).sum() - 5000",
    "np.full(2, 200, np.uint8) + 100",
    "np.uint8(200) + np.uint8(100)",
    "np.uint8(200) + True",
    "np.uint8(3) * [1]",
    "divmod(np.uint8(200), 300)",
    *(
        f"np.where([True, False], np.ones(2, np.{kind}), {number})"
        for kind in ("uint8", "int8", "uint16", "int32")
        for number in (5, -1, 200, 300, -200, 70_000)
    ),
    "np.cast[np.float32]([1, 2]), np.cast['int32'](1.5)",
    "np.alen([1, 2]), np.alen(3), np.alen(np.array(3))",
    "np.msort([[2, 1], [1, 2]])",
    "np.asfarray([1]), np.asscalar(np.ones(1)), np.in1d([[1, 2]], [2])",
    "np.issubsctype(np.ones(1), np.floating), np.issubsctype('int8', np.floating)",
    "np.obj2sctype(float) is np.float64, np.obj2sctype(3, 7), len(np.sctypes['int'])",
    "np.find_common_type(['float32'], ['int64', 'float64']).name",
    "np.find_common_type(['int8', 'uint8'], ['float32']).name, np.find_common_type([], [int]).name",
    "np.histogram([1, 1, 5], 2, normed=True), np.histogram([1, 1, 5], 2, None, False, [1, 2, 3])",
    "np.loadtxt(['a'], converters={0: lambda text: len(text.decode())})",
    *(f"np.{name}(1)" for name in ("cfloat", "singlecomplex", "float_", "int0", "uint0", "bool8")),
]


def evaluate(expression):
    import numpy as np

    def shown(value):
        if isinstance(value, tuple):
            return ", ".join(map(shown, value))
        if isinstance(value, (np.ndarray, np.generic)):
            return f"{value.tolist()} of {value.dtype}"
        return repr(value)

    return shown(eval(expression, {"np": np}))


def recorded(part):
    return json.loads(lzma.decompress(RECORD.read_bytes()))[part]


def describe(thing):
    if isinstance(thing, ModuleType):
        return {"kind": "module"}
    if not callable(thing):
        return {"kind": "value", "value": _plain(thing)}
    return {"kind": "class" if inspect.isclass(thing) else "function", **_signature(thing)}


def _plain(value):
    """Its text, if that says all about it on both runtimes."""
    if type(value).__name__ == "DType":
        return value.name
    if isinstance(value, (tuple, list)):
        parts = [_plain(part) for part in value]
        return OTHER if OTHER in parts else repr(parts)
    if type(value) is float and value.is_integer():
        return repr(int(value))
    return repr(value) if type(value) in (type(None), bool, int, float, str) else OTHER


def _signature(thing):
    try:
        parameters = list(inspect.signature(thing).parameters.values())
    except (TypeError, ValueError):
        return {}
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    named = [p for p in named if p.name != "_sentinel"]  # it only forbade positional arguments
    return {
        "defaults": {
            p.name: REQUIRED if p.default is p.empty else _plain(p.default) for p in named
        },
        "positional": [p.name for p in named if p.kind is not p.KEYWORD_ONLY],
        "more positional": any(p.kind is p.VAR_POSITIONAL for p in parameters),
        "more keywords": any(p.kind is p.VAR_KEYWORD for p in parameters),
    }


def find(dotted):
    """What `from parent import name` gives."""
    parent, _, name = dotted.rpartition(".")
    try:
        owner = importlib.import_module(parent)
    except ImportError:
        owner = find(parent)
    return getattr(owner, name) if hasattr(owner, name) else importlib.import_module(dotted)


def differences(old, new, is_private=False):
    """Each way in which a use of the name that `old` describes could fail, or mean something else.

    Of a private name, only the kind is promised.
    """
    if old["kind"] != new["kind"] and (old["kind"], new["kind"]) != ("function", "class"):
        return [f"is a {new['kind']}, not a {old['kind']}"]
    if old["kind"] == "value":
        return (
            []
            if old["value"] in (OTHER, new["value"])
            else [f"is {new['value']}, not {old['value']}"]
        )
    if is_private or "defaults" not in old or "defaults" not in new:
        return []
    found = []
    for place, name in enumerate(old["positional"]):
        there = new["positional"][place : place + 1]
        if there and there != [name] and name in new["defaults"]:
            found.append(f"has {there[0]} in the place of {name}")
    for name, default in old["defaults"].items():
        now = new["defaults"].get(name)
        if now is None and not new["more keywords"]:
            found.append(f"lacks {name}")
        elif now not in (None, default) and default not in (REQUIRED, OTHER):
            found.append(f"has {name}={now}, not {default}")
    if not old["more positional"] and not old["more keywords"]:
        added = new["defaults"].keys() - old["defaults"].keys()
        found += [f"needs {name}" for name in sorted(added) if new["defaults"][name] == REQUIRED]
    return found


def _is_private(dotted):
    return dotted.startswith(("tensorflow.python", "tensorflow.pywrap_tensorflow"))


def compare(library):
    """Under the launcher: the differences of each recorded name, or None if it is not provided."""
    result = {}
    for dotted, old in recorded(library).items():
        try:
            result[dotted] = differences(old, describe(find(dotted)), _is_private(dotted))
        except (AttributeError, ImportError):
            result[dotted] = None
    return result


def _members(dotted, module):
    names = (name for name in dir(module) if not re.match(r"_|\w+_eager_fallback", name))
    members = {f"{dotted}.{name}": getattr(module, name, None) for name in names}
    return {name: it for name, it in members.items() if type(it).__module__ != "__future__"}


def _walk(dotted, module):
    """The names in a module, and in its own submodules. Those that it only imports are no API."""
    for name, member in _members(dotted, module).items():
        if not isinstance(member, ModuleType):
            if not _is_private(dotted) or getattr(member, "__module__", None) == module.__name__:
                yield name, member
        elif name.rpartition(".")[2] in _PASSED_OVER:
            continue
        elif re.search(r"\b_?api\b", getattr(member, "__file__", "")) and not _is_private(dotted):
            yield name, member
            yield from _walk(name, member)
        elif ".contrib." in member.__name__ and hasattr(module, "__path__"):
            yield name, member
            yield from _walk(name, member) if ".slim" in name else ()


def _of_tensorflow():
    things = dict(_walk("tensorflow", importlib.import_module("tensorflow")))
    moved = [
        old if name == "*" else f"{old}.{name}"
        for old, homes in moves.table().items()
        for name in " ".join(homes.values()).split()
    ]
    for dotted in (*MODULES, *NAMES, *moved):
        # Some rows are for other libraries, and some for releases before 1.15.
        with contextlib.suppress(AttributeError, ImportError):
            if dotted.startswith("tensorflow."):
                things[dotted] = find(dotted)
        if isinstance(things.get(dotted), ModuleType):
            things.update(_walk(dotted, things[dotted]))
    return things


if __name__ == "__main__":
    import numpy

    assert sys.version_info < (3, 9) and numpy.__version__.startswith("1.18."), "see the docstring"
    warnings.simplefilter("ignore")
    libraries = {"tensorflow": _of_tensorflow(), "numpy": _members("numpy", numpy)}
    whole = {
        library: {name: describe(thing) for name, thing in things.items()}
        for library, things in libraries.items()
    }
    whole["expressions"] = {expression: evaluate(expression) for expression in EXPRESSIONS}
    RECORD.write_bytes(lzma.compress(json.dumps(whole, sort_keys=True).encode()))
