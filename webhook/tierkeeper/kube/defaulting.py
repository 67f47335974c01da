"""What the API server fills in when a pod is created. Each function changes `pod` in place."""

from collections.abc import Iterable

from tierkeeper.kube.effective import aggregate
from tierkeeper.kube.limit_range import LimitRangeItem
from tierkeeper.kube.pod import Holder, PodResources
from tierkeeper.kube.quantity import Amount, format_quantity
from tierkeeper.kube.resource_names import is_pod_level


def apply_api_defaults(pod: PodResources) -> None:
    """The defaulting that follows decoding, and each webhook's patch. It is idempotent."""
    for container in pod.containers:
        if not container.limits.keys() <= container.requests.keys():
            container.requests = container.limits | container.requests
    if pod.pod_level and (pod.pod_level.requests or pod.pod_level.limits):
        _default_pod_level(pod.pod_level, pod.containers)


def _default_pod_level(own: Holder, containers: list[Holder]) -> None:
    for resource, milli in aggregate(containers, "limits").items():
        if resource.startswith("hugepages-") and resource not in own.requests:
            own.limits.setdefault(resource, Amount(milli, format_quantity(resource, milli)))
    if not own.limits:
        return
    for resource, milli in aggregate(containers, "requests").items():
        if resource in ("cpu", "memory"):
            own.requests.setdefault(resource, Amount(milli, format_quantity(resource, milli)))
    for resource, limit in own.limits.items():
        if is_pod_level(resource):
            own.requests.setdefault(resource, limit)


def apply_server_defaults(pod: PodResources, limit_ranges: Iterable[LimitRangeItem]) -> None:
    """Everything that happens to resources before the first webhook is called."""
    apply_api_defaults(pod)
    for item in limit_ranges:
        for container in pod.containers:
            container.requests = item.default_request | container.requests
            container.limits = item.default | container.limits
    # Pod-level requests catch up with LimitRanger the next time that the pod is decoded.
    apply_api_defaults(pod)
