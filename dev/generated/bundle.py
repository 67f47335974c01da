"""The built-in rules, compiled to Wasm."""

from pathlib import Path

from dev.tools import ROOT, tool
from tierkeeper.rego.build import compile_bundle, read_sources
from tierkeeper.rego.bundle import BUILT_IN_PATH, unpack


def files() -> dict[Path, bytes]:
    packed = compile_bundle(tool("opa"), read_sources(ROOT / "policies"))
    # Another zlib may compress the same files to other bytes.
    if BUILT_IN_PATH.exists() and unpack(BUILT_IN_PATH.read_bytes()) == unpack(packed):
        packed = BUILT_IN_PATH.read_bytes()
    return {BUILT_IN_PATH: packed}
