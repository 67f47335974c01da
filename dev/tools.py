"""Install the programs that tests, the demo and benchmarks need into `.tools/`, from conda-forge.

Usage: python -m dev.tools [--bench]
"""

import asyncio
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PREFIX = ROOT / ".tools"

# The committed Wasm bundle is reproducible only with this exact opa.
PACKAGES = [
    "etcd ==3.4.16",
    "kubernetes-server ==1.34.3",
    "kubernetes-client ==1.34.3",
    "kubernetes-helm ==4.2.0",
    "prometheus ==2.34.0",
    "firefox ==157.0",
    "geckodriver ==0.37.1",
    "opa ==1.17.0",
    "regal ==0.39.0",
]
BENCH_PACKAGES = ["conftest ==0.68.0", "wrk ==4.2.0"]


def tool(name: str) -> str:
    """The path of an installed program. Nothing is ever taken from PATH."""
    path = PREFIX / "bin" / name
    if not path.exists():
        raise RuntimeError(f"{path} is missing: run `make setup`")
    return str(path)


def install(specs: list[str]) -> None:
    stamp = PREFIX / "installed.txt"
    if stamp.exists() and set(specs) <= set(stamp.read_text().splitlines()):
        return
    import rattler

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, target_prefix=PREFIX, show_progress=False)

    print("Installing", ", ".join(specs), file=sys.stderr)
    asyncio.run(solve_and_install())
    stamp.write_text("\n".join(specs))


if __name__ == "__main__":
    install(PACKAGES + (BENCH_PACKAGES if "--bench" in sys.argv else []))
