"""Change the values of a JSON or YAML input and keep its syntax, so that it gets past decoding."""

import copy
import json
from collections.abc import Iterator
from random import Random
from typing import Any

import yaml

_TEXTS = [
    *("", " ", "*", "[", "[z-a]", "a/b", "~1", "{}", "{0}", "{namespace}", "%s", "true", "null"),
    *("0", "-1", "1m", "0.0001", "1e63", "8Ei", "1e999", "100%", "\u00b2", "\u0661", "9" * 5000),
    *("\0", "\n::error::x", "\r", "\x1b[2J", "\x7f", "\x85", "\u2028", "\u202e", "\ud800"),
    *("\uffff", "\U0001f600", '"', "\\", "]]>", "<b>&", "|`", "x" * 300, "[" * 2000),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "9999-12-31", "2026-02-30"),
    *("hugepages-0", "hugepages-2Mi", "hugepages-1e60", "example.com/gpu", "Always", "status"),
]
_NUMBERS = [0, 1, -1, 0.5, 2**31, 2**63, -(2**63) - 1, 10**400, 1e308, 1e-320, float("nan")]
_SHAPES = [None, True, False, [], {}, [None], [[]], [{}], [""], {"": None}]

_Slot = tuple[Any, Any]  # a map or list, and a key or index in it


class Mutator:
    def __init__(self, seeds: list[bytes]) -> None:
        self._parts = [
            (key, parent[key]) for seed in seeds for parent, key in _slots(_read(seed)[0])
        ]
        self._by_key: dict[object, list[Any]] = {}
        for key, value in self._parts:
            self._by_key.setdefault(key, []).append(value)

    def mutate(self, data: bytes, rng: Random) -> bytes | None:
        """None for an input that has no structure to keep."""
        documents, is_json = _read(data)
        try:
            for _ in range(rng.choice((1, 1, 2, 4))):
                if not self._parts or not (slots := list(_slots(documents))):
                    return None
                self._change(*rng.choice(slots), rng)
            if is_json:
                return "\n".join(map(json.dumps, documents)).encode()
            return yaml.dump_all(documents, Dumper=yaml.CSafeDumper).encode()
        except (ValueError, TypeError, RecursionError, yaml.YAMLError):
            return None

    def _change(self, parent: Any, key: Any, rng: Random) -> None:
        old = parent[key]
        other_key, other = rng.choice(self._parts)
        match rng.randrange(8):
            case 0:
                del parent[key]
            case 1 if isinstance(parent, list):
                parent.append(copy.deepcopy(old))
            case 1:
                parent[rng.choice(_TEXTS)] = parent.pop(key)
            case 2 if isinstance(parent, dict):
                parent[str(other_key)] = copy.deepcopy(other)
            case 3 | 4:
                parent[key] = copy.deepcopy(rng.choice(self._by_key.get(key, [other])))
            case 5 | 6 if isinstance(old, str):
                cut = rng.randint(0, len(old))
                text = rng.choice(_TEXTS)
                parent[key] = rng.choice((text, old[:cut] + text + old[cut:]))
            case _:
                parent[key] = copy.deepcopy(rng.choice(rng.choice((_SHAPES, _NUMBERS, _TEXTS))))


def _read(data: bytes) -> tuple[list[Any], bool]:
    """The documents, and whether they were lines of JSON."""
    try:
        if data.startswith((b"{", b"[")):
            return [json.loads(line) for line in data.splitlines()], True
        # Aliases can multiply a document, or make it endless.
        if b": " in data and b"&" not in data:
            return list(yaml.load_all(data, yaml.CSafeLoader)), False
    except Exception:  # PyYAML's constructors raise all kinds
        pass
    return [], False


def _slots(root: Any) -> Iterator[_Slot]:
    """Not recursive: from Python 3.12, JSON can nest deeper than calls can."""
    waiting = [root]
    while waiting:
        if isinstance(node := waiting.pop(), dict | list):
            for key in node if isinstance(node, dict) else range(len(node)):
                yield node, key
                waiting.append(node[key])
