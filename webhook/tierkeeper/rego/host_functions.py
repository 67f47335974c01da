"""The built-in functions that OPA leaves to the host, as far as the embedded engine has them.

Each takes its arguments in Rego's syntax and returns a JSON value, or None for undefined.
"""

import json
import time
from collections.abc import Callable

from tierkeeper.rego.sprintf import sprintf


def _sprintf(template: str, values: str) -> str | None:
    if not template.startswith('"') or not values.startswith("["):
        return None
    return sprintf(json.loads(template, strict=False), values)


HOST_FUNCTIONS: dict[str, Callable[..., object]] = {
    "sprintf": _sprintf,
    "time.now_ns": time.time_ns,
}
