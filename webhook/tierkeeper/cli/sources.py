"""Where a command's rules, policy and cluster state come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from tierkeeper.admission.pipeline import Pipeline
from tierkeeper.cli import inputs
from tierkeeper.cli.exits import complain
from tierkeeper.cli.options import OWN_NAMESPACE
from tierkeeper.files.documents import Document, read_bytes
from tierkeeper.kube.api_resource import CAPACITY_POLICIES, POLICY_NAME
from tierkeeper.policy.contract import Policy, no_policy
from tierkeeper.policy.modes import Mode
from tierkeeper.rego.bundle import Rule
from tierkeeper.rego.rulebook import Rulebook
from tierkeeper.state.cluster_state import ClusterState

if TYPE_CHECKING:
    from tierkeeper.cli.head_start import EarlyRulebook
    from tierkeeper.cluster.credentials import Credentials


@dataclass(frozen=True, kw_only=True)
class Sources:
    """The shared flags. Nothing is loaded until it is asked for."""

    policy_file: str | None = None
    state_paths: Sequence[str] | None = None
    live: bool = False  # take the state, and the policy if no file gives one, from a cluster
    kubeconfig: str | None = None
    context: str | None = None
    bundle_files: Sequence[str] | None = None
    opa_url: str | None = None
    namespace: str | None = None
    own_namespace: str = OWN_NAMESPACE
    mode_without_policy: Mode = "enforce"
    early_rulebook: "EarlyRulebook | None" = None  # only without bundles and an OPA server

    @cached_property
    def bundles(self) -> dict[str, bytes]:
        return {file: read_bytes(file) for file in self.bundle_files or ()}

    @cached_property
    def rulebook(self) -> Rulebook:
        if self.early_rulebook:
            return self.early_rulebook.result()
        return Rulebook(self.bundles, self.opa_url or "")

    @cached_property
    def credentials(self) -> "Credentials":
        from tierkeeper.cluster.credentials import load_credentials

        return load_credentials(self.kubeconfig, self.context)

    @cached_property
    def default_namespace(self) -> str:
        return self.namespace or (self.credentials.namespace if self.live else "default")

    @cached_property
    def state_documents(self) -> list[Document]:
        return inputs.read_state_files(self.state_paths or ())

    @cached_property
    def policy_bytes(self) -> bytes:
        return read_bytes(self.policy_file) if self.policy_file else b""

    @cached_property
    def policy(self) -> Policy:
        """From --policy, else the CapacityPolicy of the cluster or of the state, else none."""
        if self.live and not self.policy_file:
            from tierkeeper.cluster.snapshot import read_policy

            policy = read_policy(self.credentials, self.rulebook.rules)
        else:
            policy = self.policy_text(self.rulebook.rules)
        for notice in policy.notices:
            complain(notice, "policy")
        return policy

    def policy_text(self, rules: Mapping[str, Rule]) -> Policy:
        """The policy in the files, compiled for these rules."""
        if self.policy_file:
            return inputs.load_policy(self.policy_file, rules, self.policy_bytes)
        if stored := [entry for entry in self.state_documents if _is_the_policy(entry)]:
            from tierkeeper.policy.loading import policy_from_document

            return policy_from_document(stored[-1], rules)
        return replace(no_policy(rules), mode=self.mode_without_policy)

    def new_state(self, with_capacity: bool = True) -> ClusterState:
        """Without `with_capacity`, a live cluster's nodes and pods are not listed."""
        if not self.live:
            return inputs.state_from(self.state_documents, self.default_namespace)
        from tierkeeper.cluster.snapshot import read_state

        return read_state(self.credentials, with_capacity)

    def new_pipeline(self, with_capacity: bool = True) -> Pipeline:
        policy = self.policy
        return Pipeline(policy, self.rulebook, self.new_state(with_capacity), self.own_namespace)


def _is_the_policy(document: Document) -> bool:
    obj = document.value
    name = obj.get("metadata", {}).get("name")
    return bool(obj["kind"] == CAPACITY_POLICIES.kind and name == POLICY_NAME)
