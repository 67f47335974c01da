"""Rebuild the files that are generated and committed. Tests fail when one of them is stale.

Usage: python -m dev.generate
"""

from dev.tools import ROOT, tool
from tierkeeper.rego.build import compile_bundle, read_sources
from tierkeeper.rego.bundle import BUILT_IN_PATH


def built_in_bundle() -> bytes:
    return compile_bundle(tool("opa"), read_sources(ROOT / "policies"))


if __name__ == "__main__":
    BUILT_IN_PATH.write_bytes(built_in_bundle())
