"""`python -m tf1compat check`: list what the launcher cannot provide, without running anything."""

from __future__ import annotations

import argparse
import functools
import importlib.util
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from tf1compat import legacy
from tf1compat.legacy import numpy_names, python_names, scipy_names
from tf1compat.legacy.gym import names as gym_names
from tf1compat.legacy.tensorflow import lookup
from tf1compat.tools.check import source
from tf1compat.tools.check.names import find_missing
from tf1compat.tools.check.source import Finding

SUMMARY = "List what the launcher cannot provide for a project, without running it."
SKIPPED_FOLDERS = {"__pycache__", "dist-packages", "node_modules", "site-packages"}
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "bin/activate_this.py")
LOOKUPS = {
    "tensorflow": lookup.why_missing,
    "keras": lookup.why_missing,
    "scipy": scipy_names.why_missing,
    "numpy": numpy_names.why_missing,
    "gym": gym_names.why_missing,
    "atari_py": gym_names.why_missing,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file or a folder")
    parser.epilog = "Exit status: 0 nothing found, 1 findings, 2 bad usage."


def main(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    if not legacy.is_needed():
        parser.error("check asks the current runtime what it has; run it with Python 3.9 or later")
    if not importlib.util.find_spec("tensorflow"):
        parser.error("check asks TensorFlow what it has; install it first")
    files: dict[Path, Path] = {}
    for path in arguments.paths:
        if not os.path.exists(path):
            parser.error(f"{path} does not exist")
        found = list(python_files(path))
        if not found:
            parser.error(f"{path} holds no Python file")
        files.update(dict.fromkeys(found, path))
    total = affected = 0
    for file, root in files.items():
        findings = check_file(file, root)
        for finding in findings:
            line = f"{file}:{finding.line}: {finding.subject}: {finding.advice}"
            print(line.encode(errors="backslashreplace").decode())  # File names may not be UTF-8.
        total, affected = total + len(findings), affected + bool(findings)
    if total:
        print(f"{_count(total, 'finding')} in {affected} of {_count(len(files), 'file')}.")
    else:
        print(f"Nothing found in {_count(len(files), 'file')}.")
    return 1 if total else 0


def python_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if not _is_foreign(Path(folder, name)))
        sources = (Path(folder, name) for name in sorted(files) if name.endswith(".py"))
        # macOS leaves "._name.py" files in archives; a link may dangle.
        yield from (file for file in sources if file.name[0] != "." and os.path.isfile(file))


def check_file(file: Path, root: Path) -> list[Finding]:
    try:
        tree, findings = source.parse(file.read_bytes())
    except OSError as error:
        return [Finding(1, "not checked", str(error.strerror))]

    def is_own(dotted: str) -> bool:
        top = dotted.partition(".")[0]
        places = [folder / top for folder in (file.parent, root)]
        return any(
            os.path.isfile(module) and module != file
            for place in places
            for module in (place.with_suffix(".py"), place / "__init__.py")
            # Inside a package, "tensorflow.py" does not hide the real one.
            if not os.path.isfile(place.with_name("__init__.py"))
        )

    def why_missing(dotted: str) -> str | None:
        return None if is_own(dotted) else _look_up(dotted)

    def is_tensorflows(dotted: str) -> bool:
        return dotted.partition(".")[0] in ("tensorflow", "keras") and not is_own(dotted)

    def keywords_of(dotted: str) -> list[str] | None:
        return lookup.keywords_of(dotted) if is_tensorflows(dotted) else None

    def is_module(dotted: str) -> bool:
        return is_tensorflows(dotted) and _is_module(dotted)

    try:
        findings += find_missing(tree, why_missing, keywords_of, is_module)
    except RecursionError:
        findings.append(Finding(1, "not checked", "its expressions are nested too deeply"))
    return sorted(set(findings))


_is_module = functools.lru_cache(maxsize=None)(lookup.is_module)


@functools.lru_cache(maxsize=None)
def _look_up(dotted: str) -> str | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Libraries warn at a look at what they have deprecated.
        return LOOKUPS.get(dotted.partition(".")[0], python_names.why_missing)(dotted)


def _is_foreign(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in SKIPPED_FOLDERS:
        return True
    return any(os.path.exists(folder / mark) for mark in ENVIRONMENT_MARKS)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
