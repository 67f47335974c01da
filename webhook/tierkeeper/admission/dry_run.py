"""Predict the cluster's verdict on manifests. They are context for each other, in any order."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tierkeeper.admission.pipeline import Pipeline
from tierkeeper.admission.request import GroupVersionKind, Request, UserInfo
from tierkeeper.admission.verdict import NotChecked, Verdict
from tierkeeper.kube.scopes import is_namespaced
from tierkeeper.kube.selector import NAMESPACE_NAME_LABEL
from tierkeeper.kube.shapes import Json, api_group, mapping, text
from tierkeeper.policy.contract import Profile
from tierkeeper.policy.modes import weakest


class Identity(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str


def identity(obj: Json, default_namespace: str) -> Identity:
    metadata, group, kind = mapping(obj, "metadata"), api_group(obj), text(obj, "kind")
    namespace = text(metadata, "namespace") or default_namespace
    return Identity(
        group, kind, namespace if is_namespaced(group, kind) else "", text(metadata, "name")
    )


def manifest_request(obj: Json, known_as: Identity, old: Json | None, user: UserInfo) -> Request:
    version = text(obj, "apiVersion").rpartition("/")[2]
    return Request(
        uid="dry-run",
        kind=GroupVersionKind(known_as.kind, known_as.group, version),
        operation="UPDATE" if old else "CREATE",
        name=known_as.name,
        namespace=known_as.namespace,
        user_info=user,
        object=obj,
        old_object=old,
        dry_run=True,
    )


def predict(pipeline: Pipeline, requests: Sequence[Request]) -> Iterator[Verdict]:
    """One verdict a request. The requests' objects are added to the pipeline's state."""
    writes = [pipeline.quota_write(request) for request in requests]
    stored = pipeline.state.quota_records()
    for request in requests:
        if request.object and request.object_name and not request.sub_resource:
            pipeline.state.load([request.object], request.namespace)
    last_of_each = {write.key: write for write in writes if write}
    quotas = pipeline.quota_judge(list(last_of_each.values()), stored)
    for request, write in zip(requests, writes, strict=True):
        if write is None:
            yield _predict_pods(pipeline, request)
        elif write is last_of_each[write.key]:
            yield quotas.verdict(write)
        else:
            # The same quota is given twice, and this version will be overwritten.
            others = (last_of_each | {write.key: write}).values()
            yield pipeline.quota_judge(list(others), stored).verdict(write)


def _predict_pods(pipeline: Pipeline, request: Request) -> Verdict:
    profiles = pipeline.policy.terms(request.namespace).profiles
    if len(profiles) == 1 or pipeline.state.namespace(request.namespace):
        return pipeline.judge_pods(request, predict=True)
    possible = _possible_profiles(profiles, request.namespace)
    verdicts = [pipeline.judge_pods(request, True, assume=profile) for profile in possible]
    return _what_all_agree_on(verdicts, request.namespace)


def _possible_profiles(profiles: Iterable[Profile], namespace: str) -> Iterator[Profile]:
    """Of a namespace that was not given, only the label that holds its name is known."""
    for profile in profiles:
        requirements = profile.selector.requirements
        on_name = [entry for entry in requirements if entry.key == NAMESPACE_NAME_LABEL]
        if all(entry.holds({NAMESPACE_NAME_LABEL: namespace}) for entry in on_name):
            yield profile
            if len(on_name) == len(requirements):
                return


def _what_all_agree_on(verdicts: list[Verdict], namespace: str) -> Verdict:
    *others, verdict = verdicts
    modes = [{(f.rule, f.path): f.mode for f in each.findings} for each in verdicts]
    disputed = {
        key[0] for found in modes for key in found if any(m.get(key) != found[key] for m in modes)
    }
    verdict.findings = [
        replace(finding, mode=weakest(*(found[key] for found in modes)))
        for finding in verdict.findings
        if all((key := (finding.rule, finding.path)) in found for found in modes)
    ]
    if any(other.defaults != verdict.defaults for other in others):
        verdict.defaults, verdict.patch = [], []
    reason = f'namespace "{namespace}" is not given, and its labels decide its profile'
    verdict.not_checked += [NotChecked(rule, reason) for rule in sorted(disputed)]
    return verdict
