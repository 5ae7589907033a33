"""Puts other people's text into Markdown so that it stays text."""

import re

_SPECIAL = re.compile(r"[\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"}


def markdown_text(text: object) -> str:
    """One line of prose, with no markup, HTML or mentions."""
    escaped = _SPECIAL.sub(r"\\\g<0>", " ".join(str(text).split()))
    return escaped.translate(str.maketrans(_ENTITIES))


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code_span(text: object) -> str:
    line = " ".join(str(text).splitlines())
    fence, gap = _fence(line, 1), " " * ("`" in line)
    return f"{fence}{gap}{line}{gap}{fence}"


def code_block(text: str, language: str = "") -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
