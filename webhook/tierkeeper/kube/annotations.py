"""What Kubernetes itself does with annotations."""

from tierkeeper.kube.shapes import Json

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_MAX_BYTES = 256 << 10


def annotations_fit(annotations: Json) -> bool:
    return sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) <= _MAX_BYTES
