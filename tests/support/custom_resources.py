"""One object of each custom workload, shaped as in its project's API types."""

from tests.support.checking import template

GOOD = template()
BAD = template(priorityClassName="system-node-critical")

_RAY = {
    "headGroupSpec": {"template": GOOD},
    "workerGroupSpecs": [
        {"groupName": "small", "template": GOOD},
        {"groupName": "large", "template": BAD},
    ],
}
_REPLICAS = {"Master": {"replicas": 1, "template": GOOD}, "Worker": {"template": BAD}}
_NESTED = {"spec": {"template": BAD}}
_KUBEFLOW = {
    "JAXJob": "jaxReplicaSpecs",
    "MPIJob": "mpiReplicaSpecs",
    "MXJob": "mxReplicaSpecs",
    "PaddleJob": "paddleReplicaSpecs",
    "PyTorchJob": "pytorchReplicaSpecs",
    "TFJob": "tfReplicaSpecs",
    "XGBoostJob": "xgbReplicaSpecs",
}
# The apiVersion, the kind, the spec, and the template in it that has the forbidden class.
_CASES = [
    ("argoproj.io/v1alpha1", "Rollout", {"template": BAD}, "template"),
    *(
        ("kubeflow.org/v1", kind, {key: _REPLICAS}, f"{key}.Worker.template")
        for kind, key in _KUBEFLOW.items()
    ),
    ("ray.io/v1", "RayCluster", _RAY, "workerGroupSpecs[1].template"),
    (
        "ray.io/v1",
        "RayJob",
        {"rayClusterSpec": _RAY},
        "rayClusterSpec.workerGroupSpecs[1].template",
    ),
    ("ray.io/v1", "RayJob", {"submitterPodTemplate": BAD}, "submitterPodTemplate"),
    (
        "ray.io/v1",
        "RayService",
        {"rayClusterConfig": {"headGroupSpec": {"template": BAD}}},
        "rayClusterConfig.headGroupSpec.template",
    ),
    (
        "jobset.x-k8s.io/v1alpha2",
        "JobSet",
        {"replicatedJobs": [{"name": "workers", "template": _NESTED}]},
        "replicatedJobs[0].template.spec.template",
    ),
    *(
        (
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            {"leaderWorkerTemplate": {"workerTemplate": GOOD, role: BAD}},
            f"leaderWorkerTemplate.{role}",
        )
        for role in ("leaderTemplate", "workerTemplate")
    ),
    ("batch.volcano.sh/v1alpha1", "Job", {"tasks": [{"template": BAD}]}, "tasks[0].template"),
    (
        "batch.volcano.sh/v1alpha1",
        "Job",
        {"priorityClassName": "system-node-critical", "tasks": [{"template": GOOD}] * 2},
        "",
    ),
    *(
        ("apps.kruise.io/v1alpha1", kind, {"template": BAD}, "template")
        for kind in ("BroadcastJob", "CloneSet", "DaemonSet", "StatefulSet")
    ),
    *(
        (
            "apps.kruise.io/v1alpha1",
            kind,
            {"template": {key: _NESTED}},
            f"template.{key}.spec.template",
        )
        for kind, key in [
            ("AdvancedCronJob", "jobTemplate"),
            ("AdvancedCronJob", "broadcastJobTemplate"),
            ("UnitedDeployment", "cloneSetTemplate"),
        ]
    ),
    ("example.com/v1", "Trainer", {"workers": {"a": {"template": BAD}}}, "workers.a.template"),
]
TRAINER = {
    "group": "example.com",
    "kind": "Trainer",
    "resource": "trainers",
    "templates": ["spec.workers.*.template"],
}


def violators():
    """Each object, with the one field that is wrong in it."""
    for index, (api_version, kind, spec, where) in enumerate(_CASES):
        metadata = {"name": f"{kind.lower()}-{index}", "namespace": "default"}
        obj = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
        yield obj, f"spec.{where}.spec.priorityClassName" if where else "spec.priorityClassName"


def crd(api_version, kind):
    group, version = api_version.split("/")
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }
