"""Standard library names that Python 3.7 had and later versions removed."""

from __future__ import annotations

import functools
import importlib
import sys
from collections import namedtuple
from collections.abc import Set
from types import ModuleType
from typing import Any

from tf1compat.core.imports import after_import
from tf1compat.legacy import python2

_ABCS = """AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Container
    Coroutine Generator Hashable ItemsView Iterable Iterator KeysView Mapping MappingView
    MutableMapping MutableSequence MutableSet Reversible Sequence Set Sized ValuesView"""
_ASSERTIONS = {
    "assert_": "assertTrue",
    "assertEquals": "assertEqual",
    "assertNotEquals": "assertNotEqual",
    "assertAlmostEquals": "assertAlmostEqual",
    "assertRaisesRegexp": "assertRaisesRegex",
    "assertRegexpMatches": "assertRegex",
}

# Module -> old name -> "module:name" of what stands in for it.
RENAMED: dict[str, dict[str, str]] = {
    "base64": {"encodestring": "base64:encodebytes", "decodestring": "base64:decodebytes"},
    "collections": {name: f"collections.abc:{name}" for name in _ABCS.split()},
    "configparser": {"SafeConfigParser": "configparser:ConfigParser"},
    "fractions": {"gcd": "math:gcd"},
    "inspect": {"getargspec": f"{__name__}:getargspec", "ArgSpec": f"{__name__}:ArgSpec"},
    "os": {"errno": "errno:"},
    "threading": {"Thread.isAlive": "threading:Thread.is_alive"},
    "time": {"clock": "time:process_time"},
    "unittest": {f"TestCase.{old}": f"unittest:TestCase.{new}" for old, new in _ASSERTIONS.items()},
}

# Name -> the version that removed it, and what to use. These are not brought back.
LOST: dict[str, tuple[tuple[int, int], str]] = {
    "asyncio.coroutine": ((3, 11), "use async def"),
    "asyncore": ((3, 12), "use asyncio"),
    "cgi": ((3, 13), "use html and urllib.parse"),
    "cgi.escape": ((3, 8), "use html.escape"),
    "distutils": ((3, 12), "install setuptools, which has a copy"),
    "imghdr": ((3, 13), "use Pillow"),
    "imp": ((3, 12), "use importlib"),
    "inspect.formatargspec": ((3, 11), "use inspect.signature"),
    "pipes": ((3, 13), "use shlex"),
    "platform.dist": ((3, 8), "use the distro package"),
    "platform.linux_distribution": ((3, 8), "use the distro package"),
    **{
        old: ((3, 0), python2.instead(new))
        for old, new in {
            "BaseHTTPServer": "http.server",
            "ConfigParser": "configparser",
            "Queue": "queue",
            "SocketServer": "socketserver",
            "StringIO": "io",
            "Tkinter": "tkinter",
            "__builtin__": "builtins",
            "cPickle": "pickle",
            "cStringIO": "io",
            "httplib": "http.client",
            "itertools.ifilter": "filter",
            "itertools.imap": "map",
            "itertools.izip": "zip",
            "itertools.izip_longest": "itertools.zip_longest",
            "sys.maxint": "sys.maxsize",
            "urllib.urlopen": "urllib.request.urlopen",
            "urllib.urlretrieve": "urllib.request.urlretrieve",
            "urllib2": "urllib.request",
            "urlparse": "urllib.parse",
        }.items()
    },
}

ArgSpec = namedtuple("ArgSpec", "args varargs keywords defaults")


def install() -> None:
    for module, renames in RENAMED.items():
        after_import(module, functools.partial(restore, module, renames))
    if sys.version_info >= (3, 11):
        after_import("random", _sample_sets)
    sys.excepthook = functools.partial(_explain, sys.excepthook)


def restore(module: str, renames: dict[str, str]) -> None:
    """Give `module` those of the old names that it lacks."""
    for old, new in renames.items():
        path, _, name = old.rpartition(".")
        owner = resolve(f"{module}:{path}")
        # Not `hasattr`, at which numpy warns.
        if name not in vars(owner):
            setattr(owner, name, resolve(new))


def resolve(target: str) -> Any:
    module, _, path = target.partition(":")
    return functools.reduce(getattr, filter(None, path.split(".")), importlib.import_module(module))


def why_missing(dotted: str) -> str | None:
    """Say what to use in place of a standard library name that is gone; None for any other."""
    for name, (removed, advice) in LOST.items():
        if f"{dotted}.".startswith(f"{name}.") and sys.version_info >= removed:
            return advice
    return None


def advice_for(error: BaseException) -> str | None:
    """Name what an error stumbled on and what to use instead, if that is a loss to Python 3."""
    name = getattr(error, "name", None)
    if isinstance(error, SyntaxError):
        name, advice = "Python 2 syntax", python2.syntax_advice(error.text or "")
    elif isinstance(error, NameError) and name in python2.BUILTINS:
        advice = python2.instead(python2.BUILTINS[name])
    elif isinstance(error, AttributeError) and name in python2.METHODS:
        advice = python2.instead(python2.METHODS[name])
    elif isinstance(error, AttributeError) and isinstance(getattr(error, "obj", 0), ModuleType):
        name = f"{error.obj.__name__}.{name}"  # type: ignore[attr-defined]
        advice = why_missing(name)
    else:
        advice = why_missing(name) if isinstance(error, ImportError) and name else None
    return advice and f"{name}: {advice}"


def _explain(report: Any, kind: Any, error: BaseException, traceback: Any) -> None:
    # Only once it is uncaught, since programs try such names and fall back on the new ones.
    report(kind, error, traceback)
    advice = advice_for(error)
    if advice:
        print(f"tf1compat: {advice}", file=sys.stderr)


def getargspec(func: Any) -> ArgSpec:
    import inspect

    return ArgSpec(*inspect.getfullargspec(func)[:4])


def _sample_sets() -> None:
    """`random.sample` took a set, or the keys of a dictionary, until Python 3.11."""
    import random

    original = random.sample

    @functools.wraps(original)
    def sample(population: Any, *args: Any, **kwargs: Any) -> Any:
        sequence = tuple(population) if isinstance(population, Set) else population
        return original(sequence, *args, **kwargs)

    sample.__qualname__ = "sample"  # Where pickle looks for it.
    random.sample = sample
