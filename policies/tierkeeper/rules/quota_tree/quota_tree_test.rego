package tierkeeper.rules.quota_tree_test

import data.tierkeeper.rules.quota_tree as rule

test_a_child_of_a_stored_parent_passes if _about({}) == set()

test_a_parent_that_cannot_be_relied_on if {
	_about({"parent": {"state": "missing"}}) == {"missing p"}
	_about({"parent": {"state": "unsettled"}}) == {"missing p"}
	_about({"parent": {"isParent": false}}) == {"leaf p"}
}

test_a_cycle if _about({"cycle": ["c", "p", "c"]}) == {"cycle p"}

test_a_leaf_with_children if _about({"children": ["d"]}) == {"children"}

test_a_relative_in_another_tree if _about({"relatives": [{"name": "p", "tree": "t"}]}) == {"tree of p"}

test_the_limits_of_a_dialect if {
	dialect := {"maxLevels": 1, "reservedNames": ["c"], "uniqueNames": true, "homeNamespace": "kube-system"}
	_about({"dialect": dialect, "namesakes": ["bank"]}) == {"depth", "reserved", "duplicate bank", "namespace"}
}

_about(more) := {finding.about | some finding in found} if {
	child := {
		"name": "c",
		"parent": {"name": "p", "state": "stored", "isParent": true},
		"isParent": false,
		"levels": 2,
		"tree": "",
		"dialect": {"title": "VKE"},
		"paths": {name: ["metadata"] | some name in ["parent", "isParent", "tree"]},
	}

	# regal ignore:with-outside-test-context
	found := rule.report with input as {"namespace": "shop", "quota": object.union(child, more)}
}
