"""Lines of both logs, shaped as the webhook and the API server write them."""

import json

FINDING = {"rule": "requests-required", "mode": "enforce", "message": "no cpu", "field": "spec"}
CONTROLLER = "system:serviceaccount:kube-system:replicaset-controller"


def decision(name="app", time="2026-03-01T12:00:00Z", findings=(FINDING,), **more):
    record = {"format": "tierkeeper-decision", "version": 1, "time": time, "user": "alice"}
    record |= {"operation": "CREATE", "kind": "Pod", "namespace": "shop", "name": name}
    record |= {"dryRun": False, "allowed": False, "policyRevision": "r1", "findings": findings}
    return json.dumps(record | more) + "\n"


def audit_event(name="app", findings=(FINDING,), code=403, message="", **more):
    annotations = {"pods.tierkeeper.dev/findings": json.dumps(findings)} if findings else {}
    event = {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "stage": "ResponseComplete",
        "verb": "create",
        "user": {"username": "alice"},
        "objectRef": {"resource": "pods", "namespace": "shop", "name": name},
        "responseStatus": {"code": code, "message": message},
        "requestReceivedTimestamp": "2026-03-01T12:00:00.000000Z",
        "annotations": annotations,
    }
    return json.dumps(event | more) + "\n"
