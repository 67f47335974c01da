"""Which profile, grant, exception and mode apply to a pod."""

from datetime import datetime
from itertools import product

import pytest

from dev.objects import container, namespace, pod, priority_class, workload
from tests.support.judging import found, mutate, pipeline, request, validate

MODES = ["disabled", "audit", "warn", "enforce"]
CONTROLLER = "system:serviceaccount:kube-system:replicaset-controller"
CLASSES = [priority_class(name, 10) for name in ("low", "high", "extra")]
SYSTEM = "system-node-critical"


def unrequested(**fields):
    """It breaks `requests-required` once, and nothing else."""
    return pod(container(limits={"memory": "1Gi"}), **fields)


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("name", "labels", "expected"),
    [
        ("prod-eu", {"env": "prod"}, "both"),
        ("prod-eu", {"env": "dev"}, "globs"),
        ("team-a", {}, "globs"),
        ("team-ab", {"tier": "gold"}, "in"),
        ("xprod-eu", {"env": "prod"}, "exists"),
        ("special", {}, "by-name-label"),
        ("other", {}, "not-in"),
        ("other", {"tier": "tin"}, ""),
    ],
)
def test_the_first_matching_profile_wins(name, labels, expected):
    by_name = {"matchLabels": {"kubernetes.io/metadata.name": "special"}}
    production = {"matchLabels": {"env": "prod"}}
    profiles = [
        {"name": "both", "namespaces": ["prod-*"], "namespaceSelector": production},
        {"name": "globs", "namespaces": ["prod-*", "team-?"]},
        {"name": "in", "namespaceSelector": expression("tier", "In", "gold", "silver")},
        {"name": "exists", "namespaceSelector": expression("env", "Exists")},
        {"name": "by-name-label", "namespaceSelector": by_name},
        {"name": "not-in", "namespaceSelector": expression("tier", "NotIn", "tin")},
    ]
    policy = {"profiles": [profile | {"contact": profile["name"]} for profile in profiles]}
    verdict = validate(unrequested(namespace=name), None, policy, [namespace(name, labels)])
    assert verdict.findings[0].message.partition("(contact: ")[2].rstrip(")") == expected


def test_every_combination_of_modes():
    rule = "requests-required"
    for ceiling, own_ceiling, entry, own_entry in product(
        MODES, MODES, [None, *MODES], [None, *MODES]
    ):
        profile = {"name": "a", "mode": own_ceiling, "rules": own_entry and {rule: own_entry}}
        policy = {"mode": ceiling, "rules": entry and {rule: entry}, "profiles": [profile]}
        mode = min(ceiling, own_ceiling, own_entry or entry or "enforce", key=MODES.index)
        verdict = validate(unrequested(), policy=policy)
        assert [f.mode for f in verdict.findings] == ([] if mode == "disabled" else [mode])
        assert (verdict.allowed, bool(verdict.warnings)) == (mode != "enforce", mode == "warn")
        profile["resources"] = {"defaultRequest": {"cpu": "1"}}
        assert bool(mutate(unrequested(), policy).patch) == (ceiling == own_ceiling == "enforce")


def test_exempt_namespaces_replace_the_default_and_never_lose_our_own():
    def judged(policy):
        names = ["kube-system", "infra-dns", "tierkeeper-system"]
        return [n for n in names if validate(unrequested(namespace=n), policy=policy).findings]

    assert judged({}) == ["infra-dns"]
    assert judged({"exemptNamespaces": ["infra-*"]}) == ["kube-system"]
    assert judged({"exemptNamespaces": []}) == ["kube-system", "infra-dns"]


@pytest.mark.parametrize(
    ("priority", "passing"),
    [
        (None, ["", "everyday", "low", "high", "extra"]),
        ({}, ["", "everyday", "extra"]),
        ({"allowed": ["low"]}, ["", "everyday", "low", "extra"]),
        ({"allowed": ["low"], "default": "low"}, ["", "low", "extra"]),
        ({"allowed": ["gone"], "default": "gone"}, ["", "everyday", "extra"]),
    ],
)
def test_the_classes_that_a_namespace_may_use(priority, passing):
    policy = {
        "profiles": [{"name": "a", "priority": priority}],
        "grants": [{"classes": ["extra"], "namespaces": ["default"]}],
    }
    judge = pipeline(policy, [*CLASSES, priority_class("everyday", 1, globalDefault=True)])
    assert passing == [
        name
        for name in ("", "everyday", "low", "high", "extra", SYSTEM)
        if judge.validate(request(workload("Job", pod(priorityClassName=name)))).allowed
    ]


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({"namespace": "cni-a", "serviceAccountName": "agent"}, True),
        ({"namespace": "cni-a", "serviceAccount": "agent"}, True),
        ({"namespace": "cni-a", "serviceAccountName": "other", "serviceAccount": "agent"}, False),
        ({"namespace": "cni-a"}, False),
        ({"namespace": "shop", "serviceAccountName": "agent"}, False),
        ({"namespace": "storage", "serviceAccountName": "any"}, True),
        ({"namespace": "storage", "priorityClassName": "system-cluster-critical"}, False),
    ],
)
def test_a_grant_needs_class_namespace_and_account_to_match(fields, allowed):
    grants = [
        {"classes": [SYSTEM], "namespaces": ["cni-*"], "serviceAccounts": ["agent"]},
        {"classes": [SYSTEM], "namespaces": ["storage"]},
    ]
    daemon = workload("DaemonSet", pod(**{"priorityClassName": SYSTEM, **fields}))
    assert validate(daemon, policy={"grants": grants}).allowed == allowed


BILLING = {"app": "billing"}
EXCEPTION = {
    "rules": ["requests-required"],
    "namespaces": ["default"],
    "selector": {"matchLabels": BILLING},
}


def test_an_exception_waives_its_rules_for_the_labels_of_the_pod():
    policy = {"exceptions": [EXCEPTION]}
    verdict = validate(workload("Deployment", pod(container(), labels=BILLING)), policy=policy)
    assert found(verdict) == ["limits-required"] and len(verdict.waived) == 2
    assert not validate(unrequested(labels=BILLING, namespace="shop"), policy=policy).allowed
    labelled_outside = workload("Deployment", unrequested())
    labelled_outside["metadata"]["labels"] = BILLING
    assert not validate(labelled_outside, policy=policy).allowed


def test_a_template_may_not_drop_the_label_that_its_pods_depend_on():
    policy, before, after = {"exceptions": [EXCEPTION]}, unrequested(labels=BILLING), unrequested()
    assert validate(after, before, policy).allowed
    assert not validate(workload("Job", after), workload("Job", before), policy).allowed


@pytest.mark.parametrize(
    ("expires", "moment"),
    [("2027-03-01", "2027-03-01T00:00:00Z"), ("2027-03-01T12:00:00+02:00", "2027-03-01T10:00:00Z")],
)
def test_expiry_to_the_second(expires, moment):
    policy = {
        "exceptions": [EXCEPTION | {"expires": expires}],
        "grants": [{"classes": [SYSTEM], "namespaces": ["default"], "expires": expires}],
    }
    needy = unrequested(labels=BILLING, priorityClassName=SYSTEM)
    both, lapse = ["priority-class-system", "requests-required"], datetime.fromisoformat(moment)

    def at(seconds, user="alice"):
        judge = pipeline(policy, clock=lambda: lapse.timestamp() + seconds)
        return judge.validate(request(needy, user=user))

    assert found(at(-1)) == []
    assert found(at(0), "enforce") == both
    assert all(f"expired on {expires}" in finding.message for finding in at(0).findings)
    assert found(at(0, CONTROLLER), "warn") == both


def test_a_renewed_grant_outweighs_its_lapsed_twin():
    grant = {"classes": [SYSTEM], "namespaces": ["default"]}
    policy = {"grants": [grant | {"expires": "2020-01-01"}, grant]}
    assert found(validate(pod(priorityClassName=SYSTEM), policy=policy)) == []


@pytest.mark.parametrize(
    ("user", "spared"),
    [
        (CONTROLLER, True),
        ("system:kube-controller-manager", True),
        ("system:serviceaccount:default:replicaset-controller", False),
        ("system:serviceaccount:kube-system:default", False),
    ],
)
def test_controller_pods_means_built_in_controllers(user, spared):
    assert validate(unrequested(), policy={"controllerPods": "warn"}, user=user).allowed == spared
    assert not validate(unrequested(), user=user).allowed


def test_a_containers_entry_replaces_whole_fields():
    resources = {
        "min": {"cpu": "50m"},
        "max": {"cpu": "1", "memory": "1Gi"},
        "containers": {"proxy": {"max": {"cpu": "2"}}},
    }

    def passes(name, cpu, memory):
        judged = pod(container(name, limits={"cpu": cpu, "memory": memory}))
        return validate(
            judged, policy={"profiles": [{"name": "a", "resources": resources}]}
        ).allowed

    assert passes("proxy", "2", "8Gi")
    assert not passes("proxy", "10m", "1Gi") and not passes("app", "2", "1Gi")


def test_changing_one_forbidden_class_for_another_is_new():
    policy = {"profiles": [{"name": "a", "priority": {"allowed": ["low"]}}]}
    high, extra = (workload("Job", pod(priorityClassName=name)) for name in ("high", "extra"))
    assert validate(high, high, policy, CLASSES).allowed
    assert not validate(extra, high, policy, CLASSES).allowed
