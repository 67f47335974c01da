"""An AdmissionRequest. Dry runs make their own, so that they take the webhook's path."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from tierkeeper.kube.shapes import Json, mapping, text


class GroupVersionKind(Struct, frozen=True):
    kind: str
    group: str = ""
    version: str = ""


class UserInfo(Struct, frozen=True):
    username: str = ""
    uid: str = ""
    groups: list[str] | None = None
    extra: Any = None


class Request(Struct, rename="camel", kw_only=True):
    uid: Annotated[str, Meta(min_length=1)]
    kind: GroupVersionKind
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    resource: Any = None
    sub_resource: str = ""
    request_kind: Any = None
    request_resource: Any = None
    request_sub_resource: str = ""
    name: str = ""
    namespace: str = ""
    user_info: UserInfo = UserInfo()
    object: Json | None = None
    old_object: Json | None = None
    dry_run: bool | None = False
    options: Any = None

    def __post_init__(self) -> None:
        if self.object is None and self.operation in ("CREATE", "UPDATE"):
            raise ValueError(f"a request to {self.operation} needs an object")
        if "/" in self.kind.version:
            raise ValueError("a kind's version cannot hold a slash")
        if not self.namespace and self.kind.kind != "Namespace":
            self.namespace = text(self.metadata, "namespace")

    def without_change(self) -> "Request":
        """The same update, as if it left the object as it was."""
        return replace(self, object=self.old_object or self.object)

    @property
    def metadata(self) -> Json:
        """A collection delete has no `name`, and a new pod may have only `generateName`."""
        return mapping(self.object or self.old_object or {}, "metadata")

    @property
    def object_name(self) -> str:
        return self.name or text(self.metadata, "name") or text(self.metadata, "generateName")

    @property
    def is_pod(self) -> bool:
        return self.kind.kind == "Pod" and not self.kind.group


class Review(Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: Request
