"""What a node offers, and whether it can be relied on."""

from msgspec import Struct

from tierkeeper.kube.effective import Totals, in_milli
from tierkeeper.kube.pod import read_amounts
from tierkeeper.kube.shapes import Json, mapping, mappings, text

_CONTROL_PLANE_TAINTS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class Node(Struct, frozen=True):
    name: str
    labels: dict[str, str]
    allocatable: Totals
    uncounted: str = ""  # why its resources cannot be guaranteed to anyone


def read_node(obj: Json) -> Node:
    metadata, status = mapping(obj, "metadata"), mapping(obj, "status")
    offered = status.get("allocatable") or status.get("capacity")
    return Node(
        name=text(metadata, "name"),
        labels=mapping(metadata, "labels"),
        allocatable=in_milli(read_amounts(offered, (), [])),
        uncounted=_why_uncounted(metadata, mapping(obj, "spec"), status),
    )


def _why_uncounted(metadata: Json, spec: Json, status: Json) -> str:
    if metadata.get("deletionTimestamp"):
        return "being deleted"
    if any(taint.get("key") in _CONTROL_PLANE_TAINTS for taint in mappings(spec, "taints")):
        return "control plane"
    if spec.get("unschedulable"):
        return "cordoned"
    # A hand-written file may leave the status unquoted, which YAML reads as a boolean.
    if any(
        condition.get("type") == "Ready" and condition.get("status") not in ("True", True)
        for condition in mappings(status, "conditions")
    ):
        return "NotReady"
    return ""
