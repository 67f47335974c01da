"""Rebuild the files that are generated and committed. A test fails when one of them is stale.

Each module in `dev/generated/` offers `files()`: the contents of its files, by path.

Usage: python -m dev.generate
"""

import importlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path

from dev import generated


def generated_files() -> Iterator[tuple[Path, bytes]]:
    """The bundle comes first, because others are made from its METADATA."""
    names = [module.name for module in pkgutil.iter_modules(generated.__path__)]
    for name in sorted(names, key=lambda name: (name != "bundle", name)):
        yield from importlib.import_module(f"{generated.__name__}.{name}").files().items()


if __name__ == "__main__":
    for path, contents in generated_files():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
