"""All quotas in one tree.

While writes are in flight, a quota has several possible versions, and may not exist at all. The
tree holds them all, and every question is answered for the worst of them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import TypeVar

from tierkeeper.kube.effective import Totals, add_into, raise_to
from tierkeeper.quota.model import Quota, QuotaKey
from tierkeeper.quota.settings import Pool, QuotaSettings

K = TypeVar("K")
PodLabel = tuple[str, str]  # key and value of the label that names a pod's quota


def promised_total(quotas: Iterable[Quota]) -> Totals:
    """The sum of Min, counting each quota once, at the largest of its versions."""
    largest: dict[QuotaKey, Totals] = defaultdict(dict)
    for quota in quotas:
        raise_to(largest[quota.key], {resource: quota.promised(resource) for resource in quota.min})
    total: Totals = {}
    for promise in largest.values():
        add_into(total, promise)
    return total


class QuotaTree:
    def __init__(
        self,
        quotas: Iterable[Quota],
        settings: QuotaSettings,
        unsettled: Iterable[QuotaKey] = (),
    ) -> None:
        """`unsettled` are the quotas that may be gone, or never come to exist."""
        self.quotas = sorted(quotas, key=attrgetter("key"))
        self.settings = settings
        self.unsettled = frozenset(unsettled)
        self._children_min: dict[QuotaKey, Totals] = {}

    # A tree is built for each write, and most writes need only some of these indexes.
    @cached_property
    def versions(self) -> dict[QuotaKey, list[Quota]]:
        return _index((quota.key, quota) for quota in self.quotas)

    @cached_property
    def _named(self) -> dict[tuple[str, str], list[Quota]]:
        return _index(((quota.key.group, quota.key.name), quota) for quota in self.quotas)

    @cached_property
    def _children(self) -> dict[tuple[str, str], list[Quota]]:
        return _index(((q.key.group, q.parent), q) for q in self.quotas if q.parent is not None)

    @cached_property
    def _claims(self) -> dict[str, list[Quota]]:
        return _index((name, quota) for quota in self.quotas for name in quota.namespaces)

    @cached_property
    def _group_of_label(self) -> dict[str, str]:
        return {q.dialect.pod_label: q.key.group for q in self.quotas if q.dialect.pod_label}

    def named(self, group: str, name: str) -> list[Quota]:
        """The versions of the quota that a name refers to, even if a stray one shares the name."""
        candidates = self._named.get((group, name), [])
        if len(candidates) < 2:
            return candidates
        return self.versions[max(candidates, key=_fitness_as_parent).key]

    def namesakes(self, quota: Quota) -> list[Quota]:
        others = self._named.get((quota.key.group, quota.name), [])
        return [other for other in others if other.key != quota.key]

    def parents(self, quota: Quota) -> list[Quota]:
        """The versions of its parent."""
        return [] if quota.parent is None else self.named(quota.key.group, quota.parent)

    def children(self, quota: Quota) -> list[Quota]:
        """Also for a quota that is not in the tree, or not in this version."""
        name = quota.key.group, quota.key.name
        children = self._children.get(name)
        if not children or (self.namesakes(quota) and self.named(*name)[0].key != quota.key):
            return []
        return [child for child in children if child.key != quota.key]

    def children_min(self, parent: Quota) -> Totals:
        if parent.key not in self._children_min:
            self._children_min[parent.key] = promised_total(self.children(parent))
        return self._children_min[parent.key]

    def claimants(self, namespace: str) -> list[Quota]:
        return self._claims.get(namespace, [])

    def ancestry(self, quota: Quota) -> Iterator[list[Quota]]:
        """Its ancestors, a generation at a time. In a cycle, the last holds the quota itself."""
        return _generations(quota, self.parents)

    def progeny(self, quota: Quota) -> Iterator[list[Quota]]:
        return _generations(quota, self.children)

    def tree_id(self, quota: Quota) -> str:
        """A quota with no tree id of its own inherits one."""
        lineage = (older for generation in self.ancestry(quota) for older in generation)
        return quota.tree or next((older.tree for older in lineage if older.tree), "")

    def pool(self, quota: Quota) -> Pool | None:
        """The pool whose capacity its Min draws on directly, or None if a parent covers it.

        A quota that has lost its parent still holds its promise, so it counts as top-level.
        """
        if quota.built_in or quota.states_capacity:
            return None
        parents = self.parents(quota)
        for parent in parents:
            if parent.states_capacity:
                return self.settings.pool_of_quota(parent.key.namespace, parent.name)
        if not parents or parents[0].built_in or quota.key in self._in_cycles:
            return self.settings.pool_of_quota(quota.key.namespace, quota.name)
        return None

    def top_level(self, pool: Pool) -> list[Quota]:
        return self._top_level.get(pool, [])

    def top_level_min(self, pool: Pool) -> Totals:
        return self._top_level_min.get(pool, {})

    def labelled(self, label: PodLabel) -> list[Quota] | None:
        """The quota that a pod's label names. None if no scheduler here reads that label."""
        group = self._group_of_label.get(label[0])
        return None if group is None else self.named(group, label[1])

    def bind(self, namespace: str, label: PodLabel | None = None) -> Quota | None:
        """The leaf that a pod is certain to be charged to."""
        named = self.labelled(label) if label else None
        if named is not None:
            return self._certain_leaf(named) if named else None
        claimants = sorted(self.claimants(namespace), key=lambda quota: not quota.own_namespace)
        for claimant in claimants:
            versions = self.versions[claimant.key]
            if all(namespace in version.namespaces for version in versions) and (
                leaf := self._certain_leaf(versions)
            ):
                return leaf
        return None

    def _certain_leaf(self, versions: list[Quota]) -> Quota | None:
        if versions[0].key in self.unsettled or any(version.is_parent for version in versions):
            return None
        return versions[0]

    @cached_property
    def _top_level(self) -> dict[Pool, list[Quota]]:
        return _index((pool, quota) for quota in self.quotas if (pool := self.pool(quota)))

    @cached_property
    def _top_level_min(self) -> dict[Pool, Totals]:
        return {pool: promised_total(quotas) for pool, quotas in self._top_level.items()}

    @cached_property
    def _in_cycles(self) -> set[QuotaKey]:
        inner = [quota for name in self._children for quota in self._named.get(name, ())]
        unreached = {quota.key for quota in inner if self.parents(quota)}
        frontier = [quota for quota in inner if quota.key not in unreached]
        while frontier and unreached:
            children = [c for c in self.children(frontier.pop()) if c.key in unreached]
            unreached -= {child.key for child in children}
            frontier += children
        return {
            quota.key
            for quota in inner
            if quota.key in unreached
            and any(older.key == quota.key for step in self.ancestry(quota) for older in step)
        }


def _index(entries: Iterable[tuple[K, Quota]]) -> dict[K, list[Quota]]:
    index: dict[K, list[Quota]] = {}
    for key, quota in entries:
        index.setdefault(key, []).append(quota)
    return index


def _fitness_as_parent(quota: Quota) -> tuple[bool, bool]:
    home = quota.dialect.limitations.home_namespace
    return home in (None, quota.key.namespace), bool(quota.is_parent)


def _generations(start: Quota, step: Callable[[Quota], list[Quota]]) -> Iterator[list[Quota]]:
    seen: set[QuotaKey] = set()
    generation = step(start)
    while generation:
        yield generation
        seen.update(quota.key for quota in generation)
        if start.key in seen:
            return
        following = {id(q): q for quota in generation for q in step(quota) if q.key not in seen}
        generation = list(following.values())
