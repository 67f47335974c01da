"""How much a pool can guarantee."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tierkeeper.kube.effective import Totals, add_into
from tierkeeper.kube.node import Node
from tierkeeper.quota.settings import Pool
from tierkeeper.quota.tree import QuotaTree
from tierkeeper.quota.usage import Requests, Usage

SYSTEM_NAMESPACE = "kube-system"


@dataclass(frozen=True)
class Capacity:
    pool: Pool
    counted: list[Node]
    uncounted: list[Node]
    nodes_known: bool
    total: Totals  # allocatable, or what the policy declares
    system: Totals
    unbound: Totals

    def is_known(self, resource: str) -> bool:
        return self.nodes_known or resource in self.pool.declared

    def guaranteed(self, resource: str) -> int:
        """Negative where pods outside any quota hold more than there is."""
        taken = (self.pool.reserve, self.system, self.unbound)
        return self.total.get(resource, 0) - sum(part.get(resource, 0) for part in taken)


def measure_capacity(
    pool: Pool, tree: QuotaTree, nodes: Iterable[Node] | None, usage: Usage
) -> Capacity:
    """`nodes` is None when nothing is known of them."""
    members = [node for node in nodes or () if tree.settings.pool_of_node(node) is pool]
    counted = [node for node in members if not node.uncounted]
    names = {node.name for node in counted}
    allocatable: Totals = {}
    for node in counted:
        add_into(allocatable, node.allocatable)
    system: Counter[Requests] = Counter()
    unbound: Counter[Requests] = Counter()
    for account, uses in usage.by_account.items():
        quota = tree.bind(*account)
        if account.namespace == SYSTEM_NAMESPACE or (quota and quota.built_in == "system"):
            tally = system
        elif quota is None or quota.built_in:
            tally = unbound
        else:
            continue
        for use, count in uses.items():
            if use.node in names:
                tally[use.requests] += count
    return Capacity(
        pool=pool,
        counted=counted,
        uncounted=[node for node in members if node.uncounted],
        nodes_known=nodes is not None or pool.selector is None,
        total=allocatable | pool.declared,
        system=sum_requests(system),
        unbound=sum_requests(unbound),
    )


def sum_requests(tally: Counter[Requests]) -> Totals:
    totals: Totals = {}
    for requests, count in tally.items():
        add_into(totals, dict(requests), count)
    return totals
