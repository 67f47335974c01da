package tierkeeper.rules.quota_cluster_min_test

import data.tierkeeper.rules.quota_cluster_min as rule

test_a_sum_at_the_bound_passes if _report(4, 0) == set()

test_growth_past_the_bound_shows_the_arithmetic if {
	some finding in _report(5, 4)
	finding.kept == false
	contains(finding.message, "(allocatable 16 - reserve 1 - kube-system 2 - pods under no quota 3)")
	endswith(finding.message, "other quotas hold 6, so 4 is left for this one")
}

test_an_excess_that_does_not_grow_is_kept if [finding.kept | some finding in _report(5, 5)] == [true]

_report(own, previous) := found if {
	figures := {"own": own, "previous": previous, "others": 6, "total": own + 6, "bound": 10, "left": 4}
	terms := {"capacity": 16, "reserve": 1, "system": 2, "unbound": 3}

	# regal ignore:with-outside-test-context
	found := rule.report with input as {"quota": {
		"pool": "",
		"sums": {"topLevel": {"cpu": _amounts(figures)}},
		"supply": {"cpu": object.union(_amounts(terms), {"source": "allocatable"})},
	}}
}

_amounts(figures) := {name: {"milli": n * 1000, "text": $"{n}"} | some name, n in figures}
