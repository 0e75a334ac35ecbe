"""Compare the source trees of TensorFlow 1.15 and 2, to find the private names that have moved.

    python -m tf1compat.tools.trees OLD_SITE_PACKAGES NEW_SITE_PACKAGES

rewrites the launcher's table of them. Neither TensorFlow is imported.
"""

from __future__ import annotations

import ast
import json
import re
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Dict, NamedTuple

from tf1compat.legacy.tensorflow import moves

# Keras and Estimator have become packages of their own, and have rows in `tables`.
# The rest are tests, or have been rewritten under the same names.
_LEFT_OUT = re.compile(
    r"\.(keras|estimator|autograph|kernel_tests|examples|numpy_ops|tpu_embedding)\b|_test$"
)


class Module(NamedTuple):
    """`defined` outlines its functions and classes, and `imported` has each name's source."""

    defined: dict[str, set[str]]
    imported: dict[str, str]
    bound: set[str]
    wildcards: list[str]


Tree = Dict[str, Module]


def read_tree(package: Path) -> Tree:
    tree = {}
    for file in [*package.glob("python/**/*.py"), *package.glob("core/**/*_pb2.py")]:
        parts = file.relative_to(package).with_suffix("").parts
        name = ".".join(["tensorflow", *parts]).replace(".__init__", "")
        if not _LEFT_OUT.search(name):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # at the escapes in old strings
                tree[name] = _read_module(ast.parse(file.read_bytes()).body)
    return tree


def _read_module(statements: list[Any]) -> Module:
    module = Module({}, {}, set(), [])
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            first = statement.args.args[:1]
            module.defined[statement.name] = {f"({first[0].arg})" if first else "()"}
        elif isinstance(statement, ast.ClassDef):
            methods = {part.name for part in statement.body if isinstance(part, ast.FunctionDef)}
            module.defined[statement.name] = methods or {"no methods"}
        elif isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*":
            module.wildcards.append(str(statement.module))
        elif isinstance(statement, ast.ImportFrom):
            plain = [alias.name for alias in statement.names if not alias.asname]
            module.imported.update(dict.fromkeys(plain, str(statement.module)))
            module.bound.update(alias.asname or alias.name for alias in statement.names)
        else:
            for node in ast.walk(statement):
                if isinstance(node, ast.alias):
                    module.bound.add(node.asname or node.name)
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    module.bound.add(node.id)
    module.bound.update(module.defined)
    return module


def _has(tree: Tree, module: str, name: str) -> bool:
    if module not in tree:
        return False
    found = tree[module]
    return bool({name, "__getattr__"} & found.bound) or any(
        name in tree[source].bound for source in found.wildcards if source in tree
    )


def compare(old: Tree, new: Tree) -> dict[str, dict[str, str]]:
    """Old module -> new module -> the names that went there, or `*` if the module itself did."""
    arrivals = defaultdict(list)
    for home, module in new.items():
        for name in module.defined:
            if name not in (old[home].defined if home in old else ()):
                arrivals[name].append(home)
        if home not in old and home.endswith("_pb2"):
            arrivals[home.rpartition(".")[2]].append(home)
    table = {}
    for source, module in sorted(old.items()):
        # A namesake is not enough: a function keeps its first parameter, and a class some method.
        candidates = {
            name: [home for home in arrivals[name] if new[home].defined[name] & outline]
            for name, outline in module.defined.items()
            if name != "main" and not _has(new, source, name)
        }
        # Of several homes, the right one is where most of a name's neighbours went.
        votes = Counter(home for homes in candidates.values() for home in homes)
        row = defaultdict(list)
        for name, homes in sorted(candidates.items()):
            best = [home for home in homes if votes[home] == max(map(votes.__getitem__, homes))]
            if len(best) == 1:
                row[best[0]].append(name)
        for name, home in sorted(module.imported.items()):
            passed_on = home in old and name in old[home].defined and _has(new, home, name)
            if passed_on and source in new and not _has(new, source, name):
                row[home].append(name)
        if source not in new:
            for home in row:
                if votes[home] > max(1, len(module.defined) / 2):
                    row[home] = ["*"]
            if source.endswith("_pb2") and len(arrivals[source.rpartition(".")[2]]) == 1:
                row[arrivals[source.rpartition(".")[2]][0]] = ["*"]
        if row:
            table[source] = {home: " ".join(names) for home, names in sorted(row.items())}
    return table


def main(old_site: str, new_site: str) -> None:
    trees = read_tree(Path(old_site, "tensorflow_core")), read_tree(Path(new_site, "tensorflow"))
    if not all(trees):
        sys.exit("Name the site-packages folder of TensorFlow 1.15, and then that of TensorFlow 2.")
    moves.FILE.write_text(json.dumps(compare(*trees), indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
