"""The defaults that an object's pods would get, as a diff of just the fields on the way to them."""

from collections.abc import Iterator
from typing import Any

from tierkeeper.kube.shapes import text
from tierkeeper.kube.text_safety import printable
from tierkeeper.report.model import Result


def defaults_diff(result: Result) -> list[str]:
    """Each line begins with `+` or a space."""
    additions: dict[str | int, Any] = {}
    for default in result.verdict.defaults:
        node = additions
        for step in default.path[:-1]:
            node = node.setdefault(step, {})
        node[default.path[-1]] = default.value
    written = result.document.value if result.document else None
    return [printable(line) for line in _lines(additions, written, "")]


def _lines(additions: dict[str | int, Any], written: Any, indent: str) -> Iterator[str]:
    for step, added in additions.items():
        if isinstance(step, int):
            present = written[step] if written else {}
            name = text(present, "name") or text(present, "groupName")
            label = "name" if "name" in present else "groupName"
            yield f"  {indent}- {label}: {name}" if name else f"  {indent}- # item {step}"
        else:
            present = written.get(step) if isinstance(written, dict) else None
            if not isinstance(added, dict):
                yield f"+ {indent}{step}: {added}"
                continue
            yield f"{'+' if present is None else ' '} {indent}{step}:"
        yield from _lines(added, present, indent + "  ")
