"""What must hold of any output."""

import json
import unicodedata
from typing import Any


def assert_inert(text: str, allowed: str = "\n") -> None:
    """Nothing in it that a terminal would act on."""
    acting = {c for c in set(text) if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")}
    assert not acting - set(allowed), f"control characters in the output: {acting!a}"


def strict_json(text: str | bytes) -> Any:
    def refuse(constant: str) -> None:
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)
