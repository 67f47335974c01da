package tierkeeper.rules.quota_children_min_test

import data.tierkeeper.rules.quota_children_min as rule

test_siblings_may_fill_their_parent if {
	_kept("siblings", {"own": 2, "previous": 0, "others": 2, "total": 4, "bound": 4, "left": 2}) == []
}

test_a_child_answers_only_for_its_growth if {
	claim := {"own": 3, "others": 2, "total": 5, "bound": 4, "left": 2}
	_kept("siblings", object.union(claim, {"previous": 2})) == [false]
	_kept("siblings", object.union(claim, {"previous": 3})) == [true]
}

test_a_parent_answers_only_for_shrinking_or_being_new if {
	_kept("children", {"total": 5, "bound": 4, "previous": 5}) == [false]
	_kept("children", {"total": 5, "bound": 4}) == [false]
	_kept("children", {"total": 5, "bound": 4, "previous": 4}) == [true]
}

_kept(side, figures) := [finding.kept | some finding in found] if {
	claim := {name: {"milli": n * 1000, "text": $"{n}"} | some name, n in figures}

	# regal ignore:with-outside-test-context
	found := rule.report with input as {"quota": {"parent": {"name": "p"}, "sums": {side: {"cpu": claim}}}}
}
