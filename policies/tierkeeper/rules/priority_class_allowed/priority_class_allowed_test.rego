package tierkeeper.rules.priority_class_allowed_test

import data.tierkeeper.lib.pod_test as given
import data.tierkeeper.rules.priority_class_allowed

_report(priority, profile) := report if {
	facts := given.facts({"priority": priority}, profile)
	report := priority_class_allowed.report with input as facts
}

_two := {"priority": {"allowed": ["low", "high"]}}

_here := `is not allowed in namespace "shop" (profile "web")`

test_allowed_and_granted_classes_pass if {
	every class in ["low", "high", "extra"] {
		_report({"class": class, "granted": ["extra"]}, _two) == set()
	}
}

test_another_class_is_told_the_usable_ones if {
	message := $`"gold" {_here}; use one of: low, high, extra`
	_report({"class": "gold", "granted": ["extra"]}, _two) == {given.on_class("gold", message)}
}

test_without_a_mapping_any_class_passes if _report({"class": "gold", "mapped": false}, {}) == set()

test_system_classes_are_left_to_their_own_rule if _report({"class": "system-node-critical"}, _two) == set()

test_without_a_default_the_choice_of_the_cluster_passes if {
	every class in ["", "everyday"] {
		_report({"class": class, "globalDefault": "everyday"}, _two) == set()
	}
}

test_with_a_default_the_choice_of_the_cluster_is_refused if {
	every class, words in {"": "a pod with no class", "everyday": `"everyday"`} {
		report := _report({"class": class, "globalDefault": "everyday", "profileDefault": "low"}, _two)
		report == {given.on_class(class, $"{words} {_here}; use one of: low, high")}
	}
}

test_a_namespace_with_no_profile if {
	problem := `"gold" is not allowed in namespace "shop" (no profile)`
	message := $"{problem}; remove priorityClassName, or ask for a grant"
	_report({"class": "gold"}, {"name": ""}) == {given.on_class("gold", message)}
}

test_a_lapsed_grant_is_named if {
	message := $`"gold" {_here}: its grant expired on 2027-03-01; renew the grant, or use one of: low, high`
	expected := object.union(given.on_class("gold", message), {"lapsed": true})
	_report({"class": "gold", "lapsed": {"gold": "2027-03-01"}}, _two) == {expected}
}
