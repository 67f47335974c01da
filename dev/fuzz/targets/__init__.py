"""Each module is a target: `seeds()` gives valid inputs, and `run(data)` raises on a fault.

None of them needs atheris, so the ordinary tests can replay what the fuzzer found.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def load(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}")
