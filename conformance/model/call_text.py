"""Reads a call that is written as text, such as a printed layer. Nothing in it is run."""

from __future__ import annotations

import ast
from typing import Any


def read_call(text: str) -> tuple[list[Any], dict[str, Any]]:
    """The arguments, which must be plain values. Raises ValueError."""
    try:
        call = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("it is not a call") from None
    if not isinstance(call, ast.Call) or not all(keyword.arg for keyword in call.keywords):
        raise ValueError("it is not a call")
    return list(map(_value, call.args)), {str(k.arg): _value(k.value) for k in call.keywords}


def _value(node: ast.expr) -> Any:
    """PyTorch prints words without quotes."""
    try:
        return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
    except (ValueError, TypeError):
        raise ValueError("its arguments must be numbers, words and tuples") from None
