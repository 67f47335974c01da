"""Markdown that fits in a pull request comment, with users' text kept as text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tierkeeper.kube.text_safety import printable, shortened

# GitHub refuses a comment of more than 65,536 characters. The rest is for what a bot adds.
MAX_BYTES = 60_000
_MAX_TEXT = 600
_MAX_BLOCK_LINES = 40
_ROOM_FOR_A_NOTE = 120


class Part(NamedTuple):
    title: str
    items: Sequence[str]  # Markdown


def code(text: str) -> str:
    """In a code span nothing is markup, a link, an emoji or a mention."""
    text = shortened(printable(text), _MAX_TEXT)
    fence = _fence(text, 1)
    pad = " " if text[:1] in "` " or text[-1:] in "` " else ""
    return f"{fence}{pad}{text or ' '}{pad}{fence}"


def block(lines: Sequence[str], language: str = "") -> str:
    shown = [shortened(printable(line), 160) for line in lines[:_MAX_BLOCK_LINES]]
    if len(lines) > len(shown):
        shown.append(f"... {len(lines) - len(shown)} more lines are left out")
    body = "\n".join(shown)
    fence = _fence(body, 3)
    return f"{fence}{language}\n{body}\n{fence}\n"


def comment(headline: str, parts: Sequence[Part]) -> str:
    """Earlier parts get room first, but each keeps a share, and says what it left out."""
    parts = [part for part in parts if part.items]
    pieces = [f"## {headline}\n"]
    share = MAX_BYTES // (4 * len(parts) or 1)
    reserved = [min(share, sum(map(_size, part.items))) for part in parts]
    headings = [f"\n### {part.title}\n\n" for part in parts]
    spare = MAX_BYTES - sum(map(_size, pieces + headings)) - sum(reserved)
    spare -= _ROOM_FOR_A_NOTE * len(parts)
    for part, heading, own in zip(parts, headings, reserved, strict=True):
        spare += own
        pieces.append(heading)
        for shown, item in enumerate(part.items):
            if _size(item) > spare:
                left_out = f"{len(part.items) - shown} of {len(part.items)}"
                pieces.append(f"\n*Left out to fit a comment: {left_out}. `-o json` has all.*\n")
                break
            spare -= _size(item)
            pieces.append(f"{item}\n")
    return "".join(pieces)


def _size(item: str) -> int:
    return len(item.encode()) + 1


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
