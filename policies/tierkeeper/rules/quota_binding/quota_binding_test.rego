package tierkeeper.rules.quota_binding_test

import data.tierkeeper.rules.quota_binding as rule

test_its_own_quota_passes if _messages({"value": "own", "target": "leaf"}) == set()

test_the_quota_of_another_is_refused if {
	found := _messages({"value": "theirs", "target": "leaf"})
	found == {`namespace "shop" may not charge pods to quota "theirs"; remove the label, or use one of: own`}
}

test_only_an_unbound_namespace_may_fall_to_the_default_quota if {
	_messages({"value": "typo", "target": "unknown", "bound": false}) == set()
	count(_messages({"value": "typo", "target": "unknown"})) == 1
}

_messages(more) := {finding.message | some finding in found} if {
	label := object.union({"key": "quota", "usable": ["own"], "bound": true}, more)

	# regal ignore:with-outside-test-context
	found := rule.report with input as {"namespace": "shop", "pod": {"quota": {"label": label}}}
}
