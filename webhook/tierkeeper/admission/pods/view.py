"""A pod, or the pod that a template will become, at the point where a webhook first sees it."""

from msgspec import Struct

from tierkeeper.admission.scope import Scope
from tierkeeper.kube.defaulting import apply_api_defaults, apply_server_defaults
from tierkeeper.kube.limit_range import LimitRangeItem
from tierkeeper.kube.pod import Malformed, PodResources, read_resources
from tierkeeper.kube.priority import PriorityClass, client_left_class_unset
from tierkeeper.kube.shapes import Json, mapping, text

_NO_CLASS = PriorityClass("", 0)


class PodView(Struct):
    body: Json
    resources: PodResources
    class_name: str
    is_template: bool = False
    # The rest is for predictions. The API server has checked a real pod, against a fresher cache.
    predicted: bool = False
    limit_ranges: tuple[LimitRangeItem, ...] = ()
    class_on_arrival: PriorityClass | None = None
    # Unless None, the object is past a size limit and `resources` is empty. Holds facts.
    oversized: list[Json] | None = None

    @property
    def spec(self) -> Json:
        return mapping(self.body, "spec")

    @property
    def labels(self) -> Json:
        return mapping(mapping(self.body, "metadata"), "labels")

    @property
    def service_account(self) -> str:
        spec = self.spec
        return text(spec, "serviceAccountName") or text(spec, "serviceAccount") or "default"

    def names_no_class(self, scope: Scope) -> bool:
        """Whether its author left the class open, though `globalDefault` may have filled it."""
        if self.predicted or not self.class_name:
            return self.spec.get("priorityClassName") in (None, "")
        if not client_left_class_unset(self.body):
            return False
        # Any other class was chosen by an earlier webhook, or by our own first pass.
        current = scope.state.priority_class(self.class_name)
        return current is not None and current.global_default


def view_of_pod(pod: Json) -> PodView:
    """A pod that the API server has seen."""
    spec = mapping(pod, "spec")
    resources = read_resources(spec)
    apply_api_defaults(resources)
    return PodView(pod, resources, text(spec, "priorityClassName"))


def view_of_reapplied(pod: Json, stored: PodView) -> PodView:
    """A file's pod that exists already. What the file leaves out stays as it was stored."""
    spec = mapping(pod, "spec")
    resources = read_resources(spec)
    earlier = {holder.name: holder for holder in stored.resources.holders()}
    for holder in resources.holders():
        if kept := earlier.get(holder.name):
            holder.requests = kept.requests | holder.requests
            holder.limits = kept.limits | holder.limits
    resources.overhead = stored.resources.overhead | resources.overhead
    apply_api_defaults(resources)
    metadata = mapping(pod, "metadata")
    body = pod | {"metadata": metadata | {"labels": stored.labels | mapping(metadata, "labels")}}
    return PodView(body, resources, text(spec, "priorityClassName") or stored.class_name)


def predict_view(body: Json, scope: Scope, is_template: bool) -> PodView:
    """A template, or a pod in a file, with what the API server will fill in."""
    spec, state = mapping(body, "spec"), scope.state
    resources = read_resources(spec)
    if not isinstance(body.get("spec"), dict | None):
        resources.malformed.append(Malformed(("spec",), "must be a map"))
    if not isinstance(spec.get("priorityClassName"), str | None):
        resources.malformed.append(Malformed(("spec", "priorityClassName"), "must be text"))
    limit_ranges = state.limit_range_items(scope.namespace)
    apply_server_defaults(resources, limit_ranges)
    name = text(spec, "priorityClassName")
    resolved = state.priority_class(name) if name else state.global_default or _NO_CLASS
    return PodView(
        body,
        resources,
        resolved.name if resolved else name,
        is_template,
        predicted=True,
        limit_ranges=limit_ranges,
        class_on_arrival=resolved,
    )
