"""Finds the comparisons in a source file, and reads their operands in a running frame.

Python does not show a tracer its stack. So an operand is computed once more from its source, just
after the frame has computed it. Only calls that tell a size are made again. For a call of the
subject's own, the value that it has just returned is taken.
"""

from __future__ import annotations

import ast
import copy
import functools
import linecache
import numbers
import re
from typing import Any, Callable, Iterator, Optional, Sequence, Tuple

# The first and the last line and column of an expression.
Span = Tuple[Optional[int], ...]
# An operator, the two sides, a modulus or 0, and the place of a table's entry or "".
Reading = Tuple[str, Sequence[int], Sequence[int], int, str]
RETURNED = "__returned__"
_SIZE_CALLS = {
    *("abs", "divmod", "int", "len", "list", "max", "min", "range", "round", "sum", "tuple"),
    *("cdiv", "ceil", "floor", "gcd", "isqrt", "next_power_of_2", "prod", "bit_length"),
    *("dim", "element_size", "numel", "size", "stride", "get", "keys", "_pair", "_triple"),
}
# An operator and its negation tell the same cases apart.
_OPERATORS = {
    ast.Eq: "==",
    ast.NotEq: "==",
    ast.Lt: "<",
    ast.GtE: "<",
    ast.LtE: "<=",
    ast.Gt: "<=",
}
_MOST_ENTRIES = 200
_MOST_NUMBERS = 24
# Gives an expression's value in the frame.
Evaluate = Callable[[Any], Any]
Reader = Callable[[Evaluate], Iterator[Reading]]


@functools.lru_cache(maxsize=None)
def _nodes(source: str) -> dict[Span, ast.expr]:
    kinds = (ast.Compare, ast.BinOp, ast.Call, ast.Subscript)
    try:
        return {span_of(n): n for n in ast.walk(ast.parse(source)) if isinstance(n, kinds)}
    except SyntaxError:
        return {}


def span_of(node: ast.expr) -> Span:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def reader_at(filename: str, span: Span, instruction: str) -> Reader | None:
    """For the instruction that compares, takes a remainder, or looks something up in a table."""
    node = _nodes("".join(linecache.getlines(filename))).get(span)
    if isinstance(node, ast.Compare) and instruction in ("COMPARE_OP", "CONTAINS_OP"):
        sides = [node.left, *node.comparators]
        parts = [_comparison(*part) for part in zip(node.ops, sides, sides[1:])]
        return lambda evaluate: (
            (*reading[:4], f"{'+' * n}{reading[4]}")
            for n, part in enumerate(parts)
            for reading in part(evaluate)
        )
    if isinstance(node, ast.BinOp) and instruction == "BINARY_OP" and _is_remainder(node):
        return _comparison(ast.Eq(), node, ast.Constant(0))
    if isinstance(node, ast.Subscript) and instruction in ("BINARY_SUBSCR", "BINARY_OP"):
        is_index = isinstance(node.slice, (ast.Constant, ast.Slice, ast.UnaryOp))
        return None if is_index else _lookup(node.slice, node.value, dict)
    if isinstance(node, ast.Call) and instruction == "CALL" and node.args:
        is_get = isinstance(node.func, ast.Attribute) and node.func.attr == "get"
        return _lookup(node.args[0], node.func.value, dict) if is_get else None  # type: ignore[attr-defined]
    return None


def _is_remainder(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Mod, ast.BitAnd))


def _comparison(operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Reader:
    if isinstance(operator, (ast.In, ast.NotIn)):
        return _lookup(left, right, (dict, set, frozenset, tuple, list, range))
    if type(operator) not in _OPERATORS:
        return lambda evaluate: iter(())
    symbol, is_mask, divisor = _OPERATORS[type(operator)], False, None
    if symbol == "==" and isinstance(left, ast.BinOp) and _is_remainder(left):
        is_mask, divisor = isinstance(left.op, ast.BitAnd), _code(left.right)
        left = left.left
    codes = _code(left), _code(right)

    def read(evaluate: Evaluate) -> Iterator[Reading]:
        one, other = _paired(*map(evaluate, codes))
        moduli = _numbers(evaluate(divisor)) if divisor else [0]
        # Tuples are ordered by their first difference, which is not followed here.
        is_followed = len(one) == 1 or (one and symbol == "==")
        if is_followed and len(moduli) == 1 and moduli[0] is not None:
            yield symbol, one, other, max(moduli[0] + is_mask, 0), ""

    return read


def _lookup(key: ast.expr, table: ast.expr, kinds: Any) -> Reader:
    codes = _code(key), _code(table)
    # A table that the subject fills as it runs is a cache, so only what it has at first counts.
    first: list[list[Any]] = []

    def read(evaluate: Evaluate) -> Iterator[Reading]:
        entries = evaluate(codes[1])
        if not isinstance(entries, kinds) or len(entries) > _MOST_ENTRIES:
            return
        wanted = evaluate(codes[0])
        if isinstance(entries, (dict, set, list)):
            first[:] = first or [list(entries)]
            entries = first[0]
        for one, other in sorted(_paired(wanted, entry) for entry in entries):
            if one:
                yield "==", one, other, 0, "#" + "x".join(map(str, other))

    return read


def _paired(left: Any, right: Any) -> tuple[list[int], list[int]]:
    """The places at which both have a whole number."""
    one, other = _numbers(left), _numbers(right)
    pairs = [(a, b) for a, b in zip(one, other) if a is not None and b is not None]
    if len(one) != len(other) or len(pairs) > _MOST_NUMBERS:
        return [], []
    return [a for a, _ in pairs], [b for _, b in pairs]


def _numbers(value: Any) -> list[int | None]:
    if isinstance(value, (tuple, list)):
        return [number for item in value[: _MOST_NUMBERS + 1] for number in _numbers(item)]
    # A table's key may spell the sizes out, as in "3x3-s2".
    if isinstance(value, str) and len(spelt := re.findall(r"\d+", value[:200])) > 1:
        return list(map(int, spelt))
    # Triton wraps a constant, and its interpreter any other number.
    if type(value).__module__.startswith("triton."):
        data = getattr(getattr(value, "handle", None), "data", None)
        is_one = data is not None and data.size == 1
        value = data.item() if is_one else getattr(value, "value", None)  # type: ignore[union-attr]
    is_whole = isinstance(value, numbers.Integral) or (type(value) is float and value.is_integer())
    return [int(value) if is_whole else None]


def _code(node: ast.expr) -> Any:
    expression = ast.Expression(_Repeatable().visit(copy.deepcopy(node)))
    return compile(ast.fix_missing_locations(expression), "<operand>", "eval")


class _Repeatable(ast.NodeTransformer):
    """Takes out of an expression whatever must not be done twice."""

    def visit_Call(self, node: ast.Call) -> Any:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        if name not in _SIZE_CALLS:
            return self.visit_Await(node)
        return self.generic_visit(node)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        return ast.Name(node.target.id, ast.Load())

    def visit_Await(self, node: ast.expr) -> Any:
        key = ast.Constant(span_of(node)[1::2])  # type: ignore[arg-type]
        return ast.Subscript(ast.Name(RETURNED, ast.Load()), key, ast.Load())

    visit_Yield = visit_YieldFrom = visit_Starred = visit_Await
    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_Await
