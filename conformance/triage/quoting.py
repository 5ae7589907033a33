"""Turns the source of an adapter's methods into the plain functions of a script."""

import ast
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from conformance.model.conv import Conv
from conformance.model.dtypes import is_carried

# These guard the suite against checking nothing, and are no part of a fault.
_GUARDS = ("Unsupported", "NotChecked", "require_dtype", "note_unconnected")


class Recipe(NamedTuple):
    """What a script needs to make a call with the framework alone."""

    preamble: list[str]
    functions: list[str]
    # Expressions: one for each argument, and one that gives the results from `tensors`.
    tensors: list[str]
    run: str
    # Whether the functions may raise `Fault`.
    has_faults: bool


def quoted(source: str, values: Mapping[str, str], conv: Conv) -> ast.Module:
    """A method without `self`, `conv` and annotations, and with their values filled in."""
    tree: ast.Module = _Plain(values, conv).visit(ast.parse(source))
    return tree


def read_recipe(told: Mapping[str, Any], conv: Conv, uses: Collection[str]) -> Recipe:
    """`told` is what backends/base/recipes.py has collected."""
    trees = {name: quoted(text, told["values"], conv) for name, text in told["sources"].items()}
    needed: dict[str, ast.AST] = {}

    def add(names: Iterable[str], path: Collection[str] = ()) -> None:
        """Each after those that it calls."""
        for name in names:
            if name in trees and name not in needed and name not in path:
                add(_names(trees[name]), [*path, name])
                needed[name] = trees[name]

    add(_names(ast.parse(", ".join([*told["tensors"], told["run"]]))))
    add(["array", "static_shape"] if "static" in uses else ["array"])
    has_faults = any("Fault" in _names(tree) for tree in needed.values())
    functions = list(map(ast.unparse, needed.values()))
    return Recipe(told["preamble"], functions, told["tensors"], told["run"], has_faults)


def _names(tree: ast.AST) -> Iterable[str]:
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]


def _is_name(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Name) and node.id in names


def _is_guard(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return all(map(_is_guard, node.body))
    call = getattr(node, "exc", None) or getattr(node, "value", None)
    return isinstance(call, ast.Call) and _is_name(call.func, *_GUARDS)


def _literal(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class _Plain(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, str], conv: Conv) -> None:
        self._values = values
        self._conv = conv

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list = []
        node.returns = None
        node.args.args = [a for a in node.args.args if a.arg not in ("self", "conv")]
        body = node.body[1:] if ast.get_docstring(node) else node.body
        node.body = [statement for statement in body if not _is_guard(statement)]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if _is_name(node.value, "conv"):
            return _literal(repr(getattr(self._conv, node.attr)))
        if _is_name(node.value, "self"):
            return _literal(self._values.get(node.attr, node.attr))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        node.args = [argument for argument in node.args if not _is_name(argument, "conv")]
        self.generic_visit(node)
        if _is_name(node.func, is_carried.__name__):
            return ast.Constant(is_carried(ast.literal_eval(node.args[0])))
        if _is_name(node.func, "getattr") and isinstance(node.args[1], ast.Constant):
            return ast.Attribute(node.args[0], str(node.args[1].value))
        return node

    def visit_If(self, node: ast.If) -> Any:
        """A branch that the case decides is kept or dropped whole."""
        self.generic_visit(node)
        if isinstance(node.test, ast.Tuple):
            node.test = ast.Constant(bool(node.test.elts))
        if isinstance(node.test, ast.Constant):
            return [s for s in (node.body if node.test.value else node.orelse) if not _is_guard(s)]
        return node
