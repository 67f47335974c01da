"""Reviews a second on one core over TLS, beside OPA as the webhook."""

import json
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import yaml

from dev.bench import reviews
from dev.bench.load import DATA, REVIEW, opa_command, pinned_server, pinned_webhook, post, wrk
from dev.bench.measuring import ROUNDS, medians, print_table
from dev.objects import namespace
from dev.webhook import Webhook

SECONDS = 4
PROFILES, NAMESPACES = 1000, 10000
SMALL = ("--policy", DATA / "policy.yaml", "--state", DATA / "state.yaml")


def run() -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        ours, certs = stack.enter_context(pinned_webhook(folder, *SMALL)), folder / "certs"
        opa = stack.enter_context(pinned_server(opa_command(certs), certs, "opa"))
        empty = stack.enter_context(pinned_server(_empty_command(certs), certs, "empty"))
        large = stack.enter_context(_with_large_policy(folder / "large"))
        validate = f"{ours.url}/validate"

        changes = (id, reviews.forbidden_class, reviews.no_requests, reviews.too_large)
        mix = [reviews.variant(folder / f"{change.__name__}.json", change) for change in changes]
        gaps = reviews.variant(folder / "gaps.json", reviews.with_gaps)
        small_spread = reviews.variant(folder / "small.json", namespace="prod-a")
        large_spread = reviews.variant(folder / "large.json", namespace="tenant-TENANT")
        for url in (validate, opa):
            verdicts = [_answer(url, ours, file)["allowed"] for file in mix]
            assert verdicts == [True, False, False, False], (url, verdicts)
        assert "patch" in _answer(f"{ours.url}/mutate", ours, gaps)
        assert _answer(f"{large.url}/validate", large, large_spread)["allowed"]

        def standard(url: str, mode: str) -> partial:
            return partial(wrk, url, REVIEW, mode, seconds=SECONDS)

        def mixed(url: str, *files: Path) -> partial:
            return partial(
                wrk, url, reviews.FIRST_NUMBER, *files, seconds=SECONDS, script="mix.lua"
            )

        compared = {
            "/validate, distinct pods": partial(standard, mode="distinct"),
            "/validate, replicas of one template": partial(standard, mode="replicas"),
            "/validate, distinct pods, 3 in 4 denied": lambda url: mixed(url, *mix),
        }
        contenders = {
            f"{name}|{who}": load(url)
            for name, load in compared.items()
            for who, url in (("ours", validate), ("opa", opa))
        }
        alone = {
            "/mutate, distinct pods with gaps": mixed(f"{ours.url}/mutate", gaps),
            "/mutate, replicas with no gaps": standard(f"{ours.url}/mutate", "replicas"),
            "An empty ASGI handler": standard(empty, "distinct"),
        }
        sizes = {
            "small": mixed(validate, small_spread),
            "large": mixed(f"{large.url}/validate", large_spread),
        }
        # The first pod of a namespace under a new policy pays for trying every profile.
        cold = warming = sizes["large"]()
        while warming.requests < NAMESPACES:
            warming = sizes["large"](seconds=int(1.2 * NAMESPACES / warming.per_second) + 1)
        figures = medians(contenders | alone | sizes)

    print(f"16 connections; the median of {ROUNDS} alternating runs of {SECONDS} s.")
    rows = []
    for name in compared:
        own, peer = figures[f"{name}|ours"], figures[f"{name}|opa"]
        ratio = f"{own.per_second / peer.per_second:.2f}"
        rates = f"{own.per_second:,.0f}", f"{peer.per_second:,.0f}"
        rows.append((name, *rates, ratio, f"{own.p99_ms:.1f}", f"{peer.p99_ms:.1f}"))
    rows += [
        (name, f"{figures[name].per_second:,.0f}", "", "", f"{figures[name].p99_ms:.1f}", "")
        for name in alone
    ]
    print_table(
        ["Load", "Tierkeeper, /s", "OPA, /s", "Ratio", "Tierkeeper p99, ms", "OPA p99, ms"], rows
    )
    small, large = figures["small"].per_second, figures["large"].per_second
    print(
        f"\n{PROFILES:,} profiles and {NAMESPACES:,} namespaces: {large:,.0f} distinct pods"
        f" a second, {large / small:.0%} of the small policy's {small:,.0f};"
        f" {cold.per_second:,.0f} while each pod is the first of its namespace."
    )


def _answer(url: str, webhook: Webhook, file: Path) -> dict:
    return post(url, webhook.ca_file, reviews.sample(file)).json()["response"]


def _empty_command(certs: Path) -> list:
    return [
        *(sys.executable, "-m", "uvicorn", "dev.bench.empty_app:app", "--port", "{port}"),
        *("--lifespan=off", "--no-access-log", "--no-proxy-headers"),
        *("--no-server-header", "--no-date-header"),
        *("--ssl-certfile", certs / "tls.crt", "--ssl-keyfile", certs / "tls.key"),
    ]


def _with_large_policy(folder: Path) -> Webhook:
    """Half of the profiles match by glob, and half by label."""
    terms = yaml.safe_load((DATA / "policy.yaml").read_text())["spec"]["profiles"][1]
    profiles = []
    for number in range(PROFILES):
        by_name = {"namespaces": [f"tenant-*{number:03}"]}
        by_label = {
            "namespaces": None,
            "namespaceSelector": {"matchLabels": {"team": f"t{number}"}},
        }
        profiles.append(terms | {"name": f"p{number}"} | (by_name if number % 2 else by_label))
    # The names below 100 are too short for the globs.
    profiles[-1] = terms | {"namespaces": None}
    folder.mkdir()
    items = [namespace(f"tenant-{n}", {"team": f"t{n % PROFILES}"}) for n in range(NAMESPACES)]
    state = folder / "namespaces.json"
    state.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    arguments = ("--state", state, "--state", DATA / "state.yaml")
    return pinned_webhook(folder, *arguments, policy={"profiles": profiles})
