"""What the YAML and JSON readers both produce: a value, and the way to its parts in the text."""

from typing import Any, NamedTuple, Protocol


class Layout(Protocol):
    def entry(self, node: int, index: int) -> tuple[int, int]:
        """The text offset of a collection's index-th key or item, and the node of its value.

        A node is a number that means something only to the layout that gave it out.
        """


class Parsed(NamedTuple):
    value: Any
    offset: int
    node: int
    layout: Layout
