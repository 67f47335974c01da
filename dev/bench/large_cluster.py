"""Start-up, memory and latency with 5,000 nodes and 150,000 pods, and with a tenth of that."""

import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx

from dev.bench.load import DATA, REVIEW, pinned_webhook, post, wrk
from dev.bench.measuring import ROUNDS, megabytes, print_table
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


def run() -> None:
    rows, latencies = [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for size in SIZES:
            with standing_in(Path(scratch), *size) as stand_in:
                arguments = ("--policy", DATA / "policy.yaml", "--kubeconfig", stand_in.kubeconfig)
                starts, peaks = [], []
                for turn in range(ROUNDS):
                    webhook = pinned_webhook(Path(scratch), *arguments)
                    try:
                        starts.append(_start(webhook))
                        if size == SIZES[-1] and turn == 0:
                            latencies = _latencies(webhook, stand_in)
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
    idle = latencies["idle"].p99_ms
    print_table(
        ["While", "Reviews, /s", "p99, ms", "Times idle"],
        [
            (name, f"{f.per_second:,.0f}", f"{f.p99_ms:.1f}", f"{f.p99_ms / idle:.2f}")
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


def _latencies(webhook: Webhook, stand_in: StandIn) -> dict:
    def measure():
        return wrk(f"{webhook.url}/validate", REVIEW, "distinct", seconds=SECONDS)

    def median(runs):
        return sorted(runs, key=lambda run: run.p99_ms)[len(runs) // 2]

    idle, busy = [], []
    for _ in range(ROUNDS):
        idle.append(measure())
        stand_in.control(rate=EVENTS_A_SECOND)
        busy.append(measure())
        stand_in.control(rate=0)
    stand_in.control(expire=1)
    wait_for(lambda: not _is_current(webhook), "the relist to begin")
    relisting = [measure() for _ in range(ROUNDS)]
    assert not _is_current(webhook), "the relist ended before the measurement did"
    wait_for(lambda: _is_current(webhook), "the relist to end", 300)
    return {
        "idle": median(idle),
        f"{EVENTS_A_SECOND} pod events a second": median(busy),
        "listing all pods again": median(relisting),
    }
