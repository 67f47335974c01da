package tierkeeper.rules.quota_in_use_test

import data.tierkeeper.rules.quota_in_use as rule

test_a_quota_without_children_may_go if {
	rule.report == set() with input as {"deletedQuota": {"name": "p", "children": []}}
}

test_the_children_are_named if {
	found := rule.report with input as {"deletedQuota": {"name": "p", "children": ["a", "b"]}}
	found == {{
		"path": ["metadata", "name"],
		"message": `quota "p" still has children (a, b); delete or move them first`,
	}}
}
