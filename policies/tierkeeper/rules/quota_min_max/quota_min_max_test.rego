package tierkeeper.rules.quota_min_max_test

import data.tierkeeper.rules.quota_min_max as rule

test_min_may_equal_max if _about({"min": _cpu(2), "max": _cpu(2)}) == set()

test_min_above_max if _about({"min": _cpu(3), "max": _cpu(2)}) == {"above max"}

test_negative_amounts if _about({"min": _cpu(-1), "weight": _cpu(-1)}) == {"negative min", "negative weight"}

test_a_missing_max_depends_on_the_dialect if {
	_about({"min": _cpu(1)}) == set()
	_about({"min": _cpu(1), "dialect": {"title": "Koordinator", "minNeedsMax": true}}) == {"no max"}
}

test_an_unreadable_amount if {
	_about({"malformed": {"amounts": [{"path": ["spec"], "resource": "cpu", "problem": "bad"}]}}) == {"bad"}
}

_about(quota) := {finding.about | some finding in found} if {
	paths := {field: ["spec", field] | some field in ["min", "max", "weight"]}

	# regal ignore:with-outside-test-context
	found := rule.report with input as {"quota": object.union({"paths": paths}, quota)}
}

_cpu(n) := {"cpu": {"milli": n * 1000, "text": $"{n}"}}
