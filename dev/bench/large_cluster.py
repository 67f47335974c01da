"""Start-up, memory and latency with 5,000 nodes and 150,000 pods, and with a tenth of that."""

import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx

from dev.bench.load import DATA, REVIEW, pinned_webhook, post, wrk
from dev.bench.measuring import ROUNDS, median_of_each, megabytes, print_table
from dev.bench.stand_in import StandIn, standing_in
from dev.processes import wait_for
from dev.webhook import Webhook

SIZES = ((500, 15_000), (5_000, 150_000))
EVENTS_A_SECOND = 500
SECONDS = 3


class StartUp(NamedTuple):
    first_answer: float
    ready: float
    loaded: float


class Latency(NamedTuple):
    per_second: float
    p99_ms: float
    pods_a_second: float  # that the stand-in sent meanwhile


def run() -> None:
    rows, turns = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for size in SIZES:
            with standing_in(Path(scratch), *size) as stand_in:
                arguments = ("--policy", DATA / "policy.yaml", "--kubeconfig", stand_in.kubeconfig)
                starts, peaks = [], []
                for _ in range(ROUNDS):
                    webhook = pinned_webhook(Path(scratch), *arguments)
                    try:
                        starts.append(_start(webhook))
                        turns.append(_latencies(webhook, stand_in, size == SIZES[-1]))
                        peaks.append(megabytes(webhook.process.pid, "VmHWM"))
                    finally:
                        webhook.process.kill()
                pod_bytes = stand_in.control()["podBytes"]
            seconds = [f"{statistics.median(column):.1f}" for column in zip(*starts, strict=True)]
            rows.append((f"{size[0]:,}", f"{size[1]:,}", *seconds, f"{max(peaks):.0f}"))
    print(
        f"Pods of {pod_bytes / 1000:.1f} kB; the median of {ROUNDS} starts, and the highest peak."
    )
    header = ["Nodes", "Pods", "First pod judged, s", "/readyz, s", "All loaded, s", "Peak, MB"]
    print_table(header, rows)
    print(f"\nDistinct pods at 16 connections in the larger one; the median of {ROUNDS} runs.")
    latencies = median_of_each(turns[-ROUNDS:])
    idle = latencies["idle"].p99_ms
    print_table(
        ["While", "Pods received, /s", "Reviews, /s", "p99, ms", "Times idle"],
        [
            (
                name,
                f"{f.pods_a_second:,.0f}",
                f"{f.per_second:,.0f}",
                f"{f.p99_ms:.1f}",
                f"{f.p99_ms / idle:.2f}",
            )
            for name, f in latencies.items()
        ],
    )


def _start(webhook: Webhook) -> StartUp:
    def judges() -> bool:
        try:
            return post(f"{webhook.url}/validate", webhook.ca_file, REVIEW.read_bytes()).is_success
        except httpx.TransportError:
            return False

    started, times = time.monotonic(), []
    webhook.start(until="/healthz")
    for condition in (judges, lambda: webhook.answers("/readyz"), lambda: _is_current(webhook)):
        wait_for(condition, seconds=300)
        times.append(time.monotonic() - started)
    return StartUp(*times)


def _is_current(webhook: Webhook) -> bool:
    # Each scrape takes time from the list that it is waiting for.
    time.sleep(0.25)
    return webhook.metric("tierkeeper_cache_age_seconds") == 0


def _latencies(webhook: Webhook, stand_in: StandIn, is_large: bool) -> dict[str, Latency]:
    """Both sizes go through this, so that their peaks of memory can be compared."""

    def measure() -> Latency:
        started, before = time.monotonic(), stand_in.control()["podsSent"]
        load = wrk(f"{webhook.url}/validate", REVIEW, "distinct", seconds=SECONDS)
        sent = stand_in.control()["podsSent"] - before
        return Latency(load.per_second, load.p99_ms, sent / (time.monotonic() - started))

    measure()  # warms the replica up
    idle = measure()
    stand_in.control(rate=EVENTS_A_SECOND)
    busy = measure()
    sent = stand_in.control(rate=0, expire=1)["podsSent"]
    wait_for(lambda: stand_in.control()["podsSent"] > sent, "the relist to begin")
    relisting = measure()
    assert not (is_large and _is_current(webhook)), "the relist ended before the measurement did"
    wait_for(lambda: _is_current(webhook), "the relist to end", 300)
    return {
        "idle": idle,
        f"{EVENTS_A_SECOND} pod events a second": busy,
        "listing all pods again": relisting,
    }
