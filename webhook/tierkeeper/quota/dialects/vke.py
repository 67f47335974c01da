"""Volcengine VKE: two levels, all in kube-system, with namespaces listed in the spec."""

from tierkeeper.kube.shapes import Json
from tierkeeper.quota.model import Dialect, Limitations, Quota
from tierkeeper.quota.reading import QuotaReader

_PARENT = "vke.volcengine.com/elasticquota-parent"
_IS_PARENT = "vke.volcengine.com/elasticquota-is-parent"
_ALLOW_LENT = "vke.volcengine.com/elasticquota-allow-lent"
_NAMESPACES = ("spec", "namespaces")


def _read(obj: Json) -> Quota:
    reader = QuotaReader(obj)
    parent = reader.label(_PARENT)
    return Quota(
        key=reader.key,
        dialect=DIALECT,
        min=reader.amounts("min"),
        max=reader.amounts("max"),
        weight=reader.amounts("weight"),
        parent=None if parent in ("", "root") else parent,
        is_parent=reader.flag(_IS_PARENT, default=False),
        lends=reader.flag(_ALLOW_LENT, default=True) is not False,
        listed_namespaces=reader.namespaces(reader.spec.get("namespaces"), _NAMESPACES),
        unreadable=reader.unreadable,
    )


DIALECT = Dialect(
    name="vke",
    versions={"scheduling.vke.volcengine.com": "v1beta1"},
    read=_read,
    limitations=Limitations(
        title="VKE",
        max_levels=2,
        home_namespace="kube-system",
        reserved_names=("root", "system", "default"),
        leaf_needs_namespace=True,
    ),
    paths={
        "parent": ("metadata", "labels", _PARENT),
        "isParent": ("metadata", "labels", _IS_PARENT),
        "namespaces": _NAMESPACES,
        "weight": ("spec", "weight"),
    },
)
