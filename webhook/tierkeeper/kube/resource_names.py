"""What Kubernetes makes of a resource's name."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from tierkeeper.kube.quantity import QuantityError, parse_quantity

ORDINARY = frozenset({"cpu", "memory", "ephemeral-storage"})

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
_DNS_LABEL = re.compile(_LABEL)
_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


class ResourceType(Struct, frozen=True):
    """`step` is what a container's amount must be a multiple of; 0 if no amount is valid."""

    kind: Literal["native", "extended", "hugepages", "unknown"]
    step: int = 1


def is_namespace_name(name: str) -> bool:
    return len(name) <= 63 and _DNS_LABEL.fullmatch(name) is not None


def is_subdomain(name: str) -> bool:
    return len(name) <= 253 and _SUBDOMAIN.fullmatch(name) is not None


def is_qualified_name(name: str) -> bool:
    prefix, slash, rest = name.rpartition("/")
    return (not slash or is_subdomain(prefix)) and _NAME.fullmatch(rest) is not None


def is_pod_level(resource: str) -> bool:
    """Whether `spec.resources` can hold it."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def resource_type(name: str) -> ResourceType:
    return _classify(name) if len(name) <= 317 else ResourceType("unknown")


@lru_cache(maxsize=256)
def _classify(name: str) -> ResourceType:
    if not is_qualified_name(name):
        return ResourceType("unknown")
    if name.startswith("hugepages-"):
        return ResourceType("hugepages", _page_size(name))
    if name in ORDINARY or "kubernetes.io/" in name:
        return ResourceType("native")
    # ResourceQuota must be able to name it as `requests.<name>`.
    if "/" in name and not name.startswith("requests.") and is_qualified_name(f"requests.{name}"):
        return ResourceType("extended", 1000)
    return ResourceType("unknown")


def _page_size(name: str) -> int:
    try:
        milli = parse_quantity(name.removeprefix("hugepages-")).milli
    except QuantityError:
        return 0
    return milli if milli > 0 and milli % 1000 == 0 else 0
