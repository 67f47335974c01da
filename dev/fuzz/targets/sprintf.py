"""Rego's `sprintf` gives text or an EngineError. An input is [template, value...] in JSON."""

import json
from typing import NamedTuple

from tierkeeper.rego.errors import EngineError
from tierkeeper.rego.sprintf import sprintf


class _Number(NamedTuple):
    """Rego keeps a number as it was written, however large."""

    text: str


def seeds() -> list[bytes]:
    calls = [
        ["%s has %d of %v", "app", 3, {"cpu": [1, 0.5, None, True], "": {}}],
        ["%-8.2f|%+05d|%q|%#x|%o|%e|%%|%t", 1.5, -7, 'a"b', 255, 8, 1e21, False],
        ["%v %v", {"set": [2, "a", [1], {"b": 1}, {"set": []}, {"set": [1]}]}, 1e-7, "extra"],
        ["%d %s %v", "text", 1],
    ]
    return [json.dumps(call).encode() for call in calls]


def run(data: bytes) -> None:
    try:
        template, *values = json.loads(data, parse_int=_Number, parse_float=_Number)
        dumped = _dump(values)
    except (ValueError, TypeError, RecursionError):
        return
    if not isinstance(template, str):
        return
    try:
        text = sprintf(template, dumped)
    except EngineError:
        return
    if "%" not in template:
        assert text.startswith(template) and (text == template) == (not values)
    if values and isinstance(values[0], str):
        assert sprintf("%s", _dump(values[:1])) == values[0]


def _dump(value: object) -> str:
    """As the engine hands it over. {"set": [...]} stands for a set."""
    if isinstance(value, _Number):
        return value.text
    if isinstance(value, list):
        return f"[{','.join(map(_dump, value))}]"
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    if isinstance(members := value.get("set"), list):
        return f"{{{','.join(map(_dump, members))}}}" if members else "set()"
    return "{" + ",".join(f"{_dump(key)}:{_dump(item)}" for key, item in value.items()) + "}"
