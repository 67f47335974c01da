"""The time that the webhook adds to creating a pod on the real API server."""

import json
import statistics
import tempfile
import time
from itertools import count
from pathlib import Path
from typing import NamedTuple

from dev.bench.load import DATA, REVIEW
from dev.bench.measuring import ROUNDS, medians, print_table
from dev.control_plane import ControlPlane
from dev.kube_api import checked
from dev.objects import priority_class
from dev.webhook import Webhook, registered

PODS, WARM_UP = 500, 30


class Latency(NamedTuple):
    p50: float
    p99: float


def run() -> None:
    with tempfile.TemporaryDirectory() as scratch, ControlPlane(Path(scratch)) as cluster:
        cluster.namespace("prod-a")
        cluster.api.add(priority_class("online", 1000))
        arguments = ("--policy", DATA / "policy.yaml", "--kubeconfig", cluster.kubeconfig)
        numbers = count()
        with Webhook(Path(scratch, "webhook"), *arguments) as webhook:
            configurations = webhook.registration()

            def with_webhook(patched: bool) -> Latency:
                with registered(cluster, configurations):
                    return _create_pods(cluster, numbers, patched)

            figures = medians(
                {
                    "No webhook": lambda: _create_pods(cluster, numbers, False),
                    "Tierkeeper": lambda: with_webhook(False),
                    "Tierkeeper, with defaults to inject": lambda: with_webhook(True),
                }
            )
    print(f"{PODS} distinct pods, one at a time; the median of {ROUNDS} alternating runs.")
    base = figures["No webhook"]
    rows = [
        (name, *(f"{ms:.1f}" for ms in (*own, own.p50 - base.p50, own.p99 - base.p99)))
        for name, own in figures.items()
    ]
    print_table(["", "p50, ms", "p99, ms", "Added at p50", "Added at p99"], rows)


def _create_pods(cluster: ControlPlane, numbers: count, with_gaps: bool) -> Latency:
    spec = json.loads(REVIEW.read_text())["request"]["object"]["spec"]
    if with_gaps:
        spec["containers"][1]["resources"] = {}
    milliseconds = []
    for _, number in zip(range(WARM_UP + PODS), numbers, strict=False):
        spec["containers"][0]["resources"]["requests"]["memory"] = str((256 << 20) + number)
        metadata = {"name": f"web-{number}", "namespace": "prod-a"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        started = time.perf_counter()
        response = cluster.api.create(pod)
        milliseconds.append((time.perf_counter() - started) * 1000)
        assert ("annotations" in checked(response)["metadata"]) == with_gaps
    percentiles = statistics.quantiles(milliseconds[WARM_UP:], n=100)
    return Latency(percentiles[49], percentiles[98])
