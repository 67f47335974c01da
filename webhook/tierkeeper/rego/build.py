"""Compile Rego into a bundle with the `opa` program."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from tierkeeper.rego.bundle import ENTRYPOINT, FORMAT, Contents, Rule, pack, unpack
from tierkeeper.rego.errors import BundleError

_RULES_PREFIX = ["data", "tierkeeper", "rules"]


def read_sources(folder: Path) -> dict[str, bytes]:
    """The Rego files that are not tests, by their path inside `folder`."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*.rego"))
        if not path.name.endswith("_test.rego")
    }


def compile_bundle(opa: str, sources: Mapping[str, bytes]) -> bytes:
    # File names end up in the Wasm module, so it is built from relative ones in a scratch folder.
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "source")
        for name, data in sources.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        annotations = json.loads(run_opa(opa, root, "inspect", "-a", "-f", "json", "."))
        output = Path(scratch, "bundle.tar.gz")
        run_opa(opa, root, "build", "-t", "wasm", "-e", ENTRYPOINT, "-o", str(output), "-b", ".")
        # opa reformats the sources, and not always in the same way.
        written = {name: data for name, data in sources.items() if name.endswith(".rego")}
        files = unpack(output.read_bytes()) | written
    manifest = json.loads(files[".manifest"])
    contents = Contents(FORMAT, _described_rules(annotations))
    manifest["metadata"] = {"tierkeeper": msgspec.to_builtins(contents)}
    files[".manifest"] = json.dumps(manifest, sort_keys=True, indent=1).encode()
    return pack(files)


def run_opa(opa: str, folder: Path, *arguments: str) -> str:
    done = subprocess.run([opa, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise BundleError(f"opa {arguments[0]} failed:\n{(done.stdout + done.stderr).strip()}")
    return done.stdout


def _described_rules(inspected: dict[str, Any]) -> list[Rule]:
    described = {
        ".".join(step["value"] for step in entry["path"]): entry["annotations"]
        for entry in inspected.get("annotations", [])
        if entry["annotations"]["scope"] == "package"
    }
    rules = []
    for package, files in sorted(inspected["namespaces"].items()):
        *prefix, name = package.split(".")
        if prefix == _RULES_PREFIX:
            rules.append(_rule(name, described.get(package, {}), files[0]))
    return rules


def _rule(package: str, metadata: dict[str, Any], file: str) -> Rule:
    custom = metadata.get("custom", {})
    fields = {
        "id": package.replace("_", "-"),
        "title": metadata.get("title"),
        "description": metadata.get("description", "").strip(),
        "defaultMode": custom.get("default_mode"),
        "subject": custom.get("subject", "pod"),
        "waivable": custom.get("waivable", custom.get("subject") != "quota"),
        "fix": custom.get("fix", ""),
    }
    try:
        return msgspec.convert(fields, Rule)
    except msgspec.ValidationError as error:
        raise BundleError(f"{file}: the package's METADATA is incomplete: {error}") from error
