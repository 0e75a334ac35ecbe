"""Follow imports and aliases through a syntax tree, to the library names that it uses."""

from __future__ import annotations

import ast
import re
from typing import Any, Callable

from tf1compat.legacy import python2
from tf1compat.legacy.gym.names import why_no_environment
from tf1compat.tools.check.source import Finding

# What these names mean when they come from another module of the project.
CUSTOMARY = {"tf": "tensorflow", "np": "numpy", "gym": "gym"}
_VERSION_TEST = re.compile(
    r"version|\bpy_?[23]|python_?[23]|\btf_?[12]\b|hasattr|\bdir\b", re.IGNORECASE
)
_LOOKUP_ERRORS = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError"}


def find_missing(
    tree: ast.Module,
    why_missing: Callable[[str], str | None],
    keywords_of: Callable[[str], list[str] | None] = lambda dotted: None,
    is_module: Callable[[str], bool] = lambda dotted: False,
) -> list[Finding]:
    visitor = _Visitor(why_missing, keywords_of, is_module)
    visitor.visit(tree)
    # A function runs after the code around it, and so sees imports that stand below it.
    for function, outer in visitor.functions:
        parameters = (node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg))
        visitor.names = {**outer, **dict.fromkeys(parameters)}
        visitor.visit_all(function.body if isinstance(function.body, list) else [function.body])
    return visitor.findings + _old_builtins(tree, visitor.unbound)


def _old_builtins(tree: ast.Module, unbound: list[ast.Name]) -> list[Finding]:
    """Those that nothing in the file could have defined."""
    defined = {"*"} & {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    if defined:
        return []
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        defined.update(getattr(node, field, "") for field in ("name", "asname", "arg"))
    return [
        Finding(node.lineno, node.id, python2.instead(python2.BUILTINS[node.id]))
        for node in unbound
        if node.id not in defined
    ]


class _Visitor(ast.NodeVisitor):
    def __init__(
        self,
        why_missing: Callable[[str], str | None],
        keywords_of: Callable[[str], list[str] | None],
        is_module: Callable[[str], bool],
    ) -> None:
        self._why_missing, self._keywords_of, self._is_module = why_missing, keywords_of, is_module
        self._guarded = False
        # None marks a name of the program's own, or one whose import was reported already.
        self.names: dict[str, str | None] = {}
        self.findings: list[Finding] = []
        self.unbound: list[ast.Name] = []
        self.functions: list[tuple[Any, dict[str, str | None]]] = []

    def visit_all(self, nodes: list[Any]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def _use(self, dotted: str, node: Any) -> str | None:
        """Report `dotted` if it is missing; else return it."""
        advice = self._why_missing(dotted)
        if advice:
            self.findings.append(Finding(node.lineno, dotted, advice))
        return None if advice else dotted

    def _dotted(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Name):
            return self.names.get(node.id)
        if isinstance(node, ast.Attribute):
            owner = self._dotted(node.value)
            return owner and f"{owner}.{node.attr}"
        if isinstance(node, ast.Call):
            function = self._dotted(node.func) or getattr(node.func, "id", None)
            texts = [_text(argument) for argument in node.args]
            if function == "importlib.import_module" and texts and texts[0]:
                return None if texts[0].startswith(".") else texts[0]
            if function == "__import__" and len(texts) == 1 and texts[0]:
                return texts[0].partition(".")[0]
            if function == "getattr" and len(texts) == 2 and texts[1]:
                owner = self._dotted(node.args[0])
                return owner and f"{owner}.{texts[1]}"
        return None

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            found, top = self._use(alias.name, node), alias.name.partition(".")[0]
            if alias.asname or top == alias.name:
                self.names[alias.asname or top] = found
            else:
                self.names[top] = top

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = None if node.level else node.module
        for alias in node.names:
            if alias.name == "*":
                self.names.update({n: home for n, home in CUSTOMARY.items() if n not in self.names})
                if module:
                    self._use(module, node)
            else:
                found = module and self._use(f"{module}.{alias.name}", node)
                self.names[alias.asname or alias.name] = CUSTOMARY.get(alias.name, found)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        dotted = self._dotted(node)
        if dotted and isinstance(node.ctx, ast.Load):
            self._use(dotted, node)
        else:
            self.visit(node.value)

    def visit_Call(self, node: ast.Call) -> None:
        dotted = self._dotted(node)
        if dotted:
            self._use(dotted, node)
            return
        env_id = _text(node.args[0]) if node.args else None
        if env_id and self._dotted(node.func) in ("gym.make", "gym.envs.make"):
            advice = why_no_environment(env_id)
            if advice:
                self.findings.append(Finding(node.lineno, env_id, advice))
        self._check_method(node)
        self._check_call(node)
        self.generic_visit(node)

    def _check_call(self, node: ast.Call) -> None:
        function = self._dotted(node.func)
        if function and self._is_module(function):
            advice = "It is a module here, and cannot be called. Call the function in it."
            self.findings.append(Finding(node.lineno, f"{function}()", advice))
        given = [keyword.arg for keyword in node.keywords if keyword.arg]
        taken = self._keywords_of(function) if function and given else None
        if taken is None:
            return
        for name in given:
            if name not in taken:
                advice = f"It takes no such keyword, only: {', '.join(taken) or 'none'}."
                self.findings.append(Finding(node.lineno, f"{function}({name}=)", advice))

    def _check_method(self, node: ast.Call) -> None:
        method = getattr(node.func, "attr", "")
        # `six.iteritems(d)` has an argument, and `d.iteritems()` none.
        if method in python2.METHODS and len(node.args) == (method == "has_key"):
            advice = python2.instead(python2.METHODS[method])
            self.findings.append(Finding(node.lineno, method, advice))

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self.names[node.id] = None
        elif node.id in python2.BUILTINS:
            self.unbound.append(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = list(zip(target.elts, node.value.elts))
            aliases = {n.id: self._dotted(value) for n, value in pairs if isinstance(n, ast.Name)}
            self.visit(target)
            self.names.update({n: d for n, d in aliases.items() if d and not self._why_missing(d)})

    def visit_BinOp(self, node: ast.BinOp) -> None:
        # `print >>file, text` parses, and fails only when it runs.
        if isinstance(node.op, ast.RShift) and getattr(node.left, "id", None) == "print":
            self.findings.append(Finding(node.lineno, "Python 2 syntax", "use print(file=...)"))
        self.generic_visit(node)

    def visit_FunctionDef(self, node: Any) -> None:
        self.visit_all([*getattr(node, "decorator_list", []), node.args])
        self.names[getattr(node, "name", "")] = None
        if not self._guarded:
            self.functions.append((node, self.names))

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        # What a class body binds is not seen from its methods, or after it.
        before = dict(self.names)
        self.generic_visit(node)
        self.names.clear()
        self.names.update({**before, node.name: None})

    def visit_ListComp(self, node: Any) -> None:
        outer, self.names = self.names, dict(self.names)
        results = [getattr(node, field, None) for field in ("elt", "key", "value")]
        self.visit_all([*node.generators, *results])
        self.names = outer

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_If(self, node: Any) -> None:
        """Which side of a version test runs is unknown, so only two failing sides count."""
        words = (getattr(n, "id", None) or getattr(n, "attr", "") for n in ast.walk(node.test))
        if not _VERSION_TEST.search(" ".join(words)):
            self.generic_visit(node)
            return
        sides = [self._aside(s if isinstance(s, list) else [s]) for s in (node.body, node.orelse)]
        if all(sides):
            self.findings += sides[0] + sides[1]

    visit_IfExp = visit_If

    def visit_Try(self, node: ast.Try) -> None:
        """A name that the program can do without is no finding, unless its fallback is one."""
        fallbacks = [handler for handler in node.handlers if _is_fallback(handler, node)]
        if not fallbacks:
            self.generic_visit(node)
            return
        if self._aside(node.body):
            self.visit_all(fallbacks)
        else:
            self.visit_all(node.orelse)
        self.visit_all(node.finalbody)

    def _aside(self, nodes: list[Any]) -> list[Finding]:
        """Visit code that may never run, and return its findings instead of keeping them."""
        kept = self.findings, self.unbound, self._guarded
        self.findings, self.unbound, self._guarded = [], [], True
        self.visit_all(nodes)
        found = self.findings
        self.findings, self.unbound, self._guarded = kept
        return found


def _is_fallback(handler: ast.ExceptHandler, statement: ast.Try) -> bool:
    if isinstance(handler.body[-1], ast.Raise):
        return False
    caught = {getattr(node, "id", None) for node in ast.walk(handler.type or ast.Name("Exception"))}
    # A catch-all around a long block of calls is there for other reasons.
    nodes = [node for part in statement.body for node in ast.walk(part)]
    only_names = not any(isinstance(node, ast.Call) for node in nodes)
    short = only_names or sum(isinstance(node, ast.stmt) for node in nodes) <= 2
    return bool(caught & _LOOKUP_ERRORS) or ("Exception" in caught and short)


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
