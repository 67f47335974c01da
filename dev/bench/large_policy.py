"""A webhook with 1,000 profiles and 10,000 namespaces."""

import json
from pathlib import Path

import yaml

from dev.bench.load import DATA, pinned_webhook
from dev.objects import namespace
from dev.webhook import Webhook

PROFILES, NAMESPACES = 1000, 10000
ANY_NAMESPACE = "tenant-TENANT"  # mix.lua fills the number in


def with_large_policy(folder: Path) -> Webhook:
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
