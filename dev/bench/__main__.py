"""Usage: python -m dev.bench [NAME...]"""

import importlib
import os
import pkgutil
import platform
import sys
from pathlib import Path

from dev import bench


def main(wanted: list[str]) -> None:
    names = [
        entry.name for entry in pkgutil.iter_modules(bench.__path__) if entry.name != "__main__"
    ]
    modules = {name: importlib.import_module(f"{bench.__name__}.{name}") for name in names}
    benchmarks = {name: module for name, module in modules.items() if hasattr(module, "run")}
    if unknown := set(wanted) - set(benchmarks):
        sys.exit(f"no benchmark {', '.join(sorted(unknown))}; there are: {', '.join(benchmarks)}")
    cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in cpu_info if "model name" in line), "CPU")
    print(f"{model}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}")
    for name in wanted or benchmarks:
        print(f"\n## {name}: {benchmarks[name].__doc__.splitlines()[0]}", flush=True)
        benchmarks[name].run()


main(sys.argv[1:])
