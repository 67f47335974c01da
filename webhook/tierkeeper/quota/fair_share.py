"""Weighted water-filling of one resource, in exact integers."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(eq=False)
class Claim:
    """One quota's stake in a resource. All amounts are in the same whole unit."""

    name: str
    request: int = 0  # of its own pods
    least: int = 0
    most: int | None = None  # None: unlimited
    weight: int | None = None  # None: its Max, or all that there is if it has none
    lends: bool = True
    children: list["Claim"] = field(default_factory=list)
    demand: int = 0  # these two are what `share_out` finds
    share: int = 0


def share_out(total: int, top_level: Sequence[Claim]) -> None:
    """Set the demand and the share of every claim in the trees."""
    # Koordinator's trees may be deeper than Python's stack.
    parents_first = list(top_level)
    for claim in parents_first:
        parents_first += claim.children
    for claim in reversed(parents_first):
        demand = claim.request + sum(child.demand for child in claim.children)
        demand = demand if claim.lends else max(demand, claim.least)
        claim.demand = demand if claim.most is None else min(demand, claim.most)
    _fill(max(total, 0), top_level)
    for claim in parents_first:
        if claim.children:
            _fill(claim.share, claim.children)


def _fill(total: int, siblings: Sequence[Claim]) -> None:
    promised = sum(claim.least for claim in siblings)
    for claim in siblings:
        floor = claim.least if promised <= total else total * claim.least // promised
        claim.share = min(claim.demand, floor)
    weights = {claim: _weight(claim, total) for claim in siblings}
    spare = total - sum(claim.share for claim in siblings)
    while spare:
        borrowers = {c: weight for c, weight in weights.items() if weight and c.share < c.demand}
        if not borrowers:
            return
        for claim, part in _apportion(spare, borrowers).items():
            taken = min(part, claim.demand - claim.share)
            claim.share += taken
            spare -= taken


def _weight(claim: Claim, total: int) -> int:
    if claim.weight is not None:
        return claim.weight
    return total if claim.most is None else claim.most


def _apportion(units: int, weights: dict[Claim, int]) -> dict[Claim, int]:
    """By largest remainder, with ties going to the first name, so that no unit is lost."""
    whole = sum(weights.values())
    parts = {claim: units * weight // whole for claim, weight in weights.items()}
    ranked = sorted(weights, key=lambda claim: (-(units * weights[claim] % whole), claim.name))
    for claim in ranked[: units - sum(parts.values())]:
        parts[claim] += 1
    return parts
