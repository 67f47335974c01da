"""Seeded pods, LimitRanges and policies.

Amounts come from short ladders, so that values often meet a bound exactly. Every LimitRange and
policy is valid. Pods may not be, but only in their resources and priority.
"""

from random import Random

from dev import objects

# Ascending, with each rung in several spellings.
LADDERS = {
    "cpu": [
        ("1m", "0.1m", "1e-3"),
        ("50m", "0.05"),
        ("100m", ".1", 0.1),
        ("250m", "0.25"),
        ("500m", 0.5, "5e-1"),
        ("700m", "700000u"),
        ("1", 1, "1000m"),
        ("1100m", "1.1"),
        ("2", "+2", "2."),
        ("4", 4),
    ],
    "memory": [
        ("16Mi", "16384Ki"),
        ("64Mi", 67108864),
        ("100M", "1e8"),
        ("128Mi", "0.125Gi"),
        ("256Mi",),
        ("512Mi", ".5Gi"),
        ("1G", "1E9"),
        ("1.2Gi", "1288490188800m"),
        ("1.5Gi", "1536Mi"),
        ("4Gi",),
    ],
    "ephemeral-storage": [("100Mi",), ("1G", "1000M"), ("1Gi",), ("2Gi", "2048Mi"), ("10Gi",)],
}
# Resources that cannot be overcommitted.
DEVICES = {"example.com/gpu": ["1", 2, "4"], "hugepages-2Mi": ["2Mi", "4Mi", "64Mi"]}
RATIOS = ["1", "1.1", "2", "2.2", "4", 10]
MISTAKES = [
    ("cpu", "-1"),
    ("cpu", "0"),
    ("cpu", None),
    ("cpu", "two"),
    ("cpu", "64"),
    ("memory", "0"),
    ("memory", "1GB"),
    ("memory", "100m"),
    ("gpu", "1"),
    ("storage", "1Gi"),
    ("example.com/gpu", "500m"),
    ("example.com/gpu", "3"),
    ("example.com/gpu", "0"),
    ("requests.example.com/gpu", "1"),
    ("kubernetes.io/batch-cpu", "500m"),
    ("hugepages-2Mi", "3Mi"),
    ("hugepages-2Mi", "8Mi"),
    ("hugepages-1Gi", "1Gi"),
    ("hugepages-large", "1Gi"),
]

CLASSES = [
    objects.priority_class("low", 100, preemptionPolicy="Never"),
    objects.priority_class("standard", 1000),
    objects.priority_class("high", 10000),
]
GLOBAL_DEFAULT = objects.priority_class("everyday", 500, globalDefault=True)
CLASS_NAMES = [entry["metadata"]["name"] for entry in CLASSES]


def pod(rng: Random, namespace="default", name="pod", mistakes=0.03):
    """`mistakes` is the chance of an odd value, for each container and for the priority."""
    containers = [_container(rng, each, mistakes) for each in ("app", "proxy", "logs")]
    spec = {}
    if rng.random() < 0.35:
        spec["initContainers"] = [
            _container(rng, f"init-{index}", mistakes)
            | ({"restartPolicy": "Always"} if rng.random() < 0.5 else {})
            for index in range(rng.randint(1, 3))
        ]
    if rng.random() < 0.3:
        spec["resources"] = _pod_level(rng, mistakes)
    if rng.random() < 0.4:
        spec["priorityClassName"] = rng.choice([*CLASS_NAMES, "system-node-critical"])
    if rng.random() < mistakes:
        spec |= rng.choice(
            [
                {"priorityClassName": "missing"},
                {"priority": rng.choice([0, 100, 500, 1000])},
                {"preemptionPolicy": rng.choice(["Never", "PreemptLowerPriority"])},
            ]
        )
    labels = {"app": rng.choice(["web", "billing"])}
    kept = containers[: rng.choice([1, 1, 2, 3])]
    return objects.pod(*kept, name=name, namespace=namespace, labels=labels, **spec)


def limit_range(rng: Random, namespace="default", name="limits"):
    """Use one for each namespace: Kubernetes applies overlapping defaults in no fixed order."""
    items = []
    if rng.random() < 0.85:
        item = _bounds(rng, {"min": 0.25, "defaultRequest": 0.4, "default": 0.4, "max": 0.25})
        if rng.random() < 0.1:
            item.setdefault("default", {}).update([_device(rng)])
        items.append(item)
    if not items or rng.random() < 0.25:
        items.append(_bounds(rng, {"min": 0.3, "max": 0.3}) | {"type": "Pod"})
    return objects.limit_range(namespace, *items, name=name)


def policy(rng: Random, namespaces=("*",)):
    """A CapacityPolicy's `spec`, with one profile and perhaps a grant and an exception."""
    where = {"namespaces": list(namespaces)}
    spec = {"profiles": [profile(rng, "generated", namespaces)]}
    if rng.random() < 0.3:
        spec["rules"] = {"limits-required": rng.choice(["enforce", "audit", "disabled"])}
    if rng.random() < 0.3:
        spec["grants"] = [{"classes": [rng.choice(["system-node-critical", "high"])], **where}]
    if rng.random() < 0.3:
        rule = rng.choice(["requests-required", "resource-bounds", "priority-class-allowed"])
        selector = {"matchLabels": {"app": "billing"}}
        spec["exceptions"] = [{"rules": [rule], "selector": selector, **where}]
    return spec


def profile(rng: Random, name: str, namespaces):
    chances = {"min": 0.15, "defaultRequest": 0.8, "default": 0.6, "max": 0.25}
    written = {"name": name, "namespaces": list(namespaces), "resources": _bounds(rng, chances)}
    if rng.random() < 0.1:
        written["resources"]["default"].update([_device(rng)])
    if rng.random() < 0.2:
        written["resources"]["containers"] = {"proxy": _bounds(rng, chances)}
    if rng.random() < 0.6:
        allowed = rng.sample(CLASS_NAMES, rng.randint(1, 3))
        default = {"default": allowed[0]} if rng.random() < 0.7 else {}
        written["priority"] = {"allowed": allowed, **default}
    return written


def _container(rng, name, mistakes):
    requests, limits = {}, {}
    if rng.random() < 0.8:
        for resource, ladder in LADDERS.items():
            chance = 0.1 if resource == "ephemeral-storage" else 0.6
            _declare(rng, resource, ladder[:7], requests, limits, chance)
    if rng.random() < 0.25:
        # Guaranteed, as far as this container goes.
        requests = {}
        limits = {
            resource: _spell(rng, rng.choice(LADDERS[resource])) for resource in ("cpu", "memory")
        }
    if rng.random() < 0.12:
        limits.update([_device(rng)])
    _spoil(rng, requests, limits, mistakes)
    return objects.container(name, requests or None, limits or None)


def _pod_level(rng, mistakes):
    requests, limits = {}, {}
    for resource in ("cpu", "memory"):
        _declare(rng, resource, LADDERS[resource][5:], requests, limits, 0.5)
    if rng.random() < 0.15:
        limits["hugepages-2Mi"] = rng.choice(DEVICES["hugepages-2Mi"])
    _spoil(rng, requests, limits, mistakes)
    return {side: values for side, values in [("requests", requests), ("limits", limits)] if values}


def _declare(rng, resource, ladder, requests, limits, chance):
    for side, rung in zip((requests, limits), _ascending(rng, ladder, 2), strict=True):
        if rng.random() < chance:
            side[resource] = _spell(rng, ladder[rung])


def _spoil(rng, requests, limits, mistakes):
    if rng.random() < mistakes:
        resource, value = rng.choice(MISTAKES)
        for side in rng.choice([[requests], [limits], [requests, limits]]):
            side[resource] = value


def _bounds(rng, chances):
    """Fields under LimitRange's names. `chances` lists them from the lowest to the highest."""
    fields = {field: {} for field in (*chances, "maxLimitRequestRatio")}
    for resource, ladder in LADDERS.items():
        if resource == "ephemeral-storage" and rng.random() < 0.85:
            continue
        for field, rung in zip(chances, _ascending(rng, ladder, len(chances)), strict=True):
            if rng.random() < chances[field]:
                fields[field][resource] = _spell(rng, ladder[rung])
        # Kubernetes refuses a ratio above max over min.
        if rng.random() < 0.12 and not (resource in fields["min"] and resource in fields["max"]):
            fields["maxLimitRequestRatio"][resource] = rng.choice(RATIOS)
    return fields


def _ascending(rng, ladder, count):
    return sorted(rng.randrange(len(ladder)) for _ in range(count))


def _spell(rng, rung):
    return rung[0] if rng.random() < 0.6 else rng.choice(rung)


def _device(rng):
    resource = rng.choice(list(DEVICES))
    return resource, rng.choice(DEVICES[resource])
