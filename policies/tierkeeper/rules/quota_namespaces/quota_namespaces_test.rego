package tierkeeper.rules.quota_namespaces_test

import data.tierkeeper.rules.quota_namespaces as rule

test_a_leaf_with_its_own_namespace_passes if _about({}) == set()

test_a_namespace_under_two_quotas if _about({"rivals": {"shop": ["kube-system/other"]}}) == {"shared shop"}

test_a_parent_with_a_namespace if _about({"isParent": true}) == {"parent shop"}

test_a_leaf_without_one_depends_on_the_dialect if {
	_about({"namespaces": []}) == set()
	_about({"namespaces": [], "dialect": {"title": "VKE", "leafNeedsNamespace": true}}) == {"none"}
}

_about(more) := {finding.about | some finding in found} if {
	leaf := {
		"isParent": false,
		"namespaces": ["shop"],
		"malformed": {"namespaces": []},
		"paths": {"namespaces": ["spec", "namespaces"]},
	}

	# regal ignore:with-outside-test-context
	found := rule.report with input as {"quota": object.union(leaf, more)}
}
