"""A policy and a cluster that switch every rule on, and one object of each kind that is judged."""

from functools import cache
from pathlib import Path

import yaml

from dev import objects as make
from dev.kube_api import Json
from tierkeeper.rego.rulebook import Rulebook

EXAMPLES = Path(__file__).parents[2] / "examples"
_SMALL, _LARGE = {"cpu": "1", "memory": "1Gi"}, {"cpu": "4", "memory": "8Gi"}


@cache
def rulebook() -> Rulebook:
    return Rulebook()


def example_policies() -> list[Path]:
    return sorted((EXAMPLES / "policies").glob("*.yaml"))


def policy() -> Json:
    tiers, gpus, tenants = (
        yaml.safe_load((EXAMPLES / "policies" / f"{name}.yaml").read_text())
        for name in ("colocation", "gpu-quotas", "multi-tenant")
    )
    spec = tenants["spec"]
    spec |= {"colocation": tiers["spec"]["colocation"]}
    spec |= {key: gpus["spec"][key] for key in ("quotas", "exceptions", "rules")}
    spec["profiles"][-1]["tiers"] = {"allowed": ["best-effort"], "default": "best-effort"}
    return tenants


def state() -> list[Json]:
    bounds = {"max": _LARGE, "min": {"cpu": "10m"}, "maxLimitRequestRatio": {"cpu": "4"}}
    return [
        *yaml.safe_load_all((EXAMPLES / "cluster.yaml").read_text()),
        make.limit_range("shop", bounds, {"type": "Pod", "max": _LARGE}),
        make.budget("shop", "online-critical", name="standing", **_LARGE),
        make.workload("Deployment", make.pod(name="web", namespace="shop"), replicas=2),
        make.vke_quota("org", _LARGE, _LARGE, is_parent=True),
        make.koordinator_quota("lab", _LARGE, is_parent=True),
    ]


def judged_objects() -> list[Json]:
    bare = make.pod(make.container(), namespace="reports")
    full = make.pod(
        make.container("app", _SMALL, _LARGE | {"example.com/gpu": "1", "hugepages-2Mi": "4Mi"}),
        name="web",
        namespace="shop",
        labels={
            "kollect.io/qos-class": "latency-sensitive",
            "quota.scheduling.koordinator.sh/name": "lab",
        },
        initContainers=[make.complete("istio-proxy", restartPolicy="Always"), make.container("i")],
        resources={"requests": _SMALL, "limits": {"cpu": "8"}},
        overhead={"cpu": "10m"},
        priorityClassName="online-critical",
        priority=100000,
        serviceAccountName="cilium",
    )
    full["metadata"] |= {
        "annotations": {"tierkeeper.dev/defaults": "app.requests.cpu=1"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5d4f7", "controller": True}],
        "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {"f:containers": {}}}}],
    }
    tasks = [{"name": "worker", "template": {"spec": bare["spec"]}}]
    volcano = {"tasks": tasks, "priorityClassName": "high"}
    budget = make.budget("shop", "online-critical", **_SMALL)
    budget["metadata"]["ownerReferences"] = [{"kind": "Team", "uid": "1"}]
    return [
        bare,
        full,
        make.workload("Deployment", full, replicas=2),
        make.workload("CronJob", bare),
        bare | {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": volcano},
        make.vke_quota("org.team", _SMALL, _LARGE, parent="org"),
        make.koordinator_quota("team", _SMALL, parent="lab", namespaces=["a"], weight=_SMALL),
        make.plugins_quota("reports", _SMALL, _LARGE),
        make.priority_class("batch-low", 100, preemptionPolicy="Never", globalDefault=False),
        budget | {"status": {"hard": _SMALL}},
        make.namespace("cilium", {"env": "prod"}),
        make.disruption_budget(full, minAvailable="100%"),
        policy(),
    ]
