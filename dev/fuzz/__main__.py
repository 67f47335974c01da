"""Run the fuzz targets, one at a time, each in a process of its own."""

import argparse
import subprocess
import sys
from pathlib import Path

from dev.fuzz import targets

ROOT = Path(__file__).parents[2]
_MAX_INPUT_BYTES = 32 << 10
# For imports, seeds and a last slow input.
_GRACE_SECONDS = 120


def fuzz(name: str, options: argparse.Namespace) -> bool:
    """Whether the target ran to its end and found nothing."""
    home = options.folder.resolve() / name
    corpus, faults, log = home / "corpus", home / "faults", home / "log"
    for folder in (corpus, faults):
        folder.mkdir(parents=True, exist_ok=True)
    for stale in faults.iterdir():
        # In the corpus it is tried again first, so it comes back unless it is fixed.
        stale.rename(corpus / stale.name)
    limits = {
        "max_total_time": options.seconds,
        "timeout": options.input_seconds,
        "rss_limit_mb": options.megabytes,
        "max_len": _MAX_INPUT_BYTES,
        "len_control": 0,
        "artifact_prefix": f"{faults}/",
        "print_final_stats": 1,
    }
    command = [sys.executable, "-m", "dev.fuzz.worker", name, str(faults), str(corpus)]
    command += [f"-{flag}={value}" for flag, value in limits.items()]
    with log.open("w") as output:
        patience = options.seconds + _GRACE_SECONDS
        try:
            ended = subprocess.run(command, cwd=ROOT, stderr=output, timeout=patience).returncode
        except subprocess.TimeoutExpired:
            ended = -1
    _, _, stats = log.read_text(errors="replace").partition("stat::number_of_executed_units:")
    found = len(list(faults.iterdir()))
    print(f"{name}: {(stats.split() or ['?'])[0]} inputs, {found} faults", flush=True)
    if found or ended:
        print(f"  {'stopped early; ' if ended else ''}see {log}", flush=True)
    return not (found or ended)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dev.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=", ".join(targets.NAMES))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--input-seconds", type=int, default=10, help="for one input")
    parser.add_argument("--megabytes", type=int, default=1024, help="of resident memory")
    parser.add_argument("--folder", type=Path, default=ROOT / ".fuzz", help="for corpus and faults")
    options = parser.parse_args()
    if unknown := set(options.names) - set(targets.NAMES):
        parser.error(f"no target {', '.join(sorted(unknown))}; use {', '.join(targets.NAMES)}")
    if min(options.seconds, options.input_seconds, options.megabytes) < 1:
        parser.error("every cap must be at least 1")
    results = [fuzz(name, options) for name in options.names or targets.NAMES]
    sys.exit(0 if all(results) else 1)


main()
