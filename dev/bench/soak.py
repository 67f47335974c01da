"""Memory across 1,000,000 distinct reviews, Wasm heap and caches included."""

import tempfile
from pathlib import Path

from dev.bench import reviews
from dev.bench.load import DATA, pinned_webhook, wrk
from dev.bench.measuring import megabytes, print_table

TOTAL, STEP = 1_000_000, 200_000


def run() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        passing = reviews.variant(folder / "passing.json")
        mix = [*[passing] * 9, reviews.variant(folder / "denied.json", reviews.too_large)]
        arguments = ("--policy", DATA / "policy.yaml", "--state", DATA / "state.yaml")
        with pinned_webhook(folder, *arguments) as webhook:
            done, rows = 0, [(0, f"{megabytes(webhook.process.pid):.1f}")]
            for mark in (1, *range(STEP, TOTAL + 1, STEP)):
                while done < mark:
                    # wrk makes a few requests that it never counts.
                    first = reviews.FIRST_NUMBER + 2 * done
                    url = f"{webhook.url}/validate"
                    done += wrk(url, first, *mix, seconds=5, script="mix.lua").requests
                rows.append((f"{done:,}", f"{megabytes(webhook.process.pid):.1f}"))
    print("One review in ten is denied.")
    print_table(["Reviews", "Resident, MB"], rows)
