"""What the benchmarks share: running a command, taking turns, and printing a table."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from dev.processes import isolated_environment

ROUNDS = 3

Figures = TypeVar("Figures", bound=tuple)


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # peak resident


def cost_of(command: Sequence[object], statuses: Sequence[int] = (0,), **options) -> Cost:
    """Run a command to its end, with its output thrown away unless `stdout` is given."""
    options = {"stdout": subprocess.DEVNULL, "env": isolated_environment(), **options}
    started = time.perf_counter()
    child = subprocess.Popen([str(word) for word in command], **options)
    # The kernel's own figure for a child starts from the size of its parent.
    peak = 0.0
    while child.poll() is None:
        peak = max(peak, megabytes(child.pid, "VmHWM"))
        time.sleep(0.005)
    if child.returncode not in statuses:
        raise RuntimeError(f"{command[0]} exited with {child.returncode}")
    return Cost(time.perf_counter() - started, peak)


def megabytes(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith(field)), 0)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def medians(
    contenders: Mapping[str, Callable[[], Figures]], rounds: int = ROUNDS
) -> dict[str, Figures]:
    """They take turns, so that a slow spell hits all. Each returns a NamedTuple of numbers."""
    return median_of_each(
        [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    )


def median_of_each(turns: Sequence[Mapping[str, Figures]]) -> dict[str, Figures]:
    return {
        name: type(first)(*map(statistics.median, zip(*(t[name] for t in turns), strict=True)))
        for name, first in turns[0].items()
    }


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As Markdown."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
