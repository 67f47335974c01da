package tierkeeper.rules.priority_class_dictionary_test

import data.tierkeeper.rules.priority_class_dictionary as rule

test_an_unlisted_class_is_reported if {
	found := rule.report with input as _class({})
	found == {{
		"path": ["metadata", "name"],
		"about": "unlisted",
		"message": `"gold" is not an approved class; add it with an owner to the policy's classes first`,
	}}
}

test_a_pin_is_held if {
	found := rule.report with input as _class({"entry": {"owner": "payments", "pinned": {"value": 10}}})
	found == {{
		"path": ["value"],
		"about": "value 1000",
		"message": "value is 1000, and the policy pins it to 10 (owner: payments); use that",
	}}
}

test_inflation_only_warns if {
	crowded := _class({
		"entry": {"owner": "payments", "pinned": {}},
		"count": 11,
		"others": [{"name": "near", "value": 1009, "preemptionPolicy": "Never"}],
	})
	found := rule.report with input as crowded
	{[finding.about, finding.ceiling] | some finding in found} == {["too many", "warn"], ["near near", "warn"]}
}

test_a_deprecated_class_is_closed_from_its_date if {
	old := {"successor": "silver", "after": "2027-03-01", "due": true}
	found := rule.report with input as {"pod": {"priority": {"class": "gold"}, "classEntry": {"deprecated": old}}}
	found == {{
		"path": ["spec", "priorityClassName"],
		"about": "gold",
		"ceiling": "enforce",
		"lapsed": true,
		"message": `"gold" is deprecated, and closed to new use since 2027-03-01; use "silver"`,
	}}
}

_class(more) := {"priorityClass": object.union(
	{
		"name": "gold",
		"fields": {"value": 1000, "preemptionPolicy": "Never"},
		"inflation": {"maxClasses": 10, "minGapPercent": 1},
		"count": 1,
		"others": [],
	},
	more,
)}
