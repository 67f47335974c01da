"""Cut a file at its `---` lines before parsing, as kubectl does.

Anchors therefore end with their document, and a broken document does not hide the next one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SEPARATOR = re.compile(r"---(?:[^\S\n]*(?:#.*)?$\n?|(?P<content>[ \t]))", re.MULTILINE)


class Section(NamedTuple):
    offset: int
    text: str


def split_sections(text: str) -> Iterator[Section]:
    start = 0
    for separator in _separators(text):
        cut = _start_of_directives(text, start, separator.start())
        if start < cut:
            yield _section(text, start, cut)
        # The parser needs to see a `---` that has directives before it or content after it.
        needed = separator["content"] or cut < separator.start()
        start = cut if needed else separator.end()
    yield _section(text, start, len(text))


def _section(text: str, start: int, end: int) -> Section:
    # kubectl ends the last line too, which shows in a block scalar at the end of a file.
    body = text[start:end]
    return Section(start, body if body.endswith("\n") or not body else body + "\n")


def _separators(text: str) -> Iterator[re.Match[str]]:
    if separator := _SEPARATOR.match(text):
        yield separator
    for dashes in re.finditer("\n---", text):
        if separator := _SEPARATOR.match(text, dashes.start() + 1):
            yield separator


def _start_of_directives(text: str, start: int, end: int) -> int:
    """Where the directives just above the `---` at `end` begin, or `end` if there are none."""
    cut = end
    while end > start:
        line_start = max(text.rfind("\n", start, end - 1) + 1, start)
        if text.startswith(("%YAML ", "%TAG "), line_start):
            cut = line_start
        elif text[line_start] not in "#\n":
            break
        end = line_start
    return cut
