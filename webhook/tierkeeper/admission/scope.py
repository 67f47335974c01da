"""Everything outside a pod that decides its verdict."""

from collections.abc import Iterator

from msgspec import Struct

from tierkeeper.kube.selector import Labels
from tierkeeper.policy.contract import NamespaceTerms, Policy, Profile, Waiver
from tierkeeper.rego.rulebook import Rulebook
from tierkeeper.state.cluster_state import ClusterState


class Scope(Struct):
    policy: Policy
    rulebook: Rulebook
    state: ClusterState
    namespace: str
    terms: NamespaceTerms
    profile: Profile
    now: float

    @property
    def injects(self) -> bool:
        return self.policy.ceiling(self.profile) == "enforce"

    def waivers(self, rule: str, labels: Labels) -> Iterator[Waiver]:
        """The exceptions that match, lapsed ones included."""
        for waiver in self.terms.waivers:
            if rule in waiver.rules and waiver.selector.matches(labels):
                yield waiver

    def active_waiver(self, rule: str, labels: Labels) -> Waiver | None:
        return next((w for w in self.waivers(rule, labels) if w.expires_at > self.now), None)
