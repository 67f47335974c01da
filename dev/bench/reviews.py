"""Variations on the benchmark's review, for mix.lua."""

import json
from collections.abc import Callable
from pathlib import Path

from dev.bench.load import REVIEW
from dev.kube_api import Json

FIRST_NUMBER = 256 << 20


def variant(file: Path, change: Callable[[Json], object] = id, namespace: str = "prod-a") -> Path:
    """`change` edits the pod. Its first container asks for NUMBER bytes, so every pod differs."""
    review = json.loads(REVIEW.read_text())
    pod = review["request"]["object"]
    review["request"]["namespace"] = pod["metadata"]["namespace"] = namespace
    pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = "NUMBER"
    change(pod)
    file.write_text(json.dumps(review, separators=(",", ":")))
    return file


def sample(file: Path) -> bytes:
    return file.read_bytes().replace(b"NUMBER", b"%d" % FIRST_NUMBER).replace(b"TENANT", b"1")


def forbidden_class(pod: Json) -> None:
    pod["spec"]["priorityClassName"] = "system-node-critical"


def no_requests(pod: Json) -> None:
    pod["spec"]["containers"][1]["resources"] = {}


def too_large(pod: Json) -> None:
    pod["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "64"


def with_gaps(pod: Json) -> None:
    no_requests(pod)
    pod["spec"] |= {"priorityClassName": "", "priority": 0}
