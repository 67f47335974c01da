package tierkeeper.rules.priority_class_system_test

import data.tierkeeper.lib.pod_test as given
import data.tierkeeper.rules.priority_class_system

_report(priority) := report if {
	facts := given.facts({"priority": priority}, {"priority": {"allowed": ["low"]}})
	report := priority_class_system.report with input as facts
}

_node := "system-node-critical"

_identity := `service account "default" in namespace "shop" (profile "web")`

_problem := $`"{_node}" is reserved for the system and not granted to {_identity}`

test_it_is_refused_with_or_without_a_mapping if {
	every mapped in [true, false] {
		_report({"class": _node, "mapped": mapped}) == {given.on_class(_node, $"{_problem}; use one of: low")}
	}
}

test_a_grant_admits_it if _report({"class": _node, "granted": [_node]}) == set()

test_other_classes_pass if {
	every class in ["", "system", "my-system-class"] {
		_report({"class": class}) == set()
	}
}

test_our_own_class_is_reserved_until_classes_are_mapped if {
	problem := $`"tierkeeper" is reserved for the system and not granted to {_identity}`
	_report({"class": "tierkeeper", "mapped": false}) == {given.on_class("tierkeeper", $"{problem}; use one of: low")}
	_report({"class": "tierkeeper", "mapped": false, "granted": ["tierkeeper"]}) == set()
	_report({"class": "tierkeeper", "mapped": true}) == set()
}

test_a_lapsed_grant_is_named if {
	message := $"{_problem}: its grant expired on 2027-03-01; renew the grant, or use one of: low"
	expected := object.union(given.on_class(_node, message), {"lapsed": true})
	_report({"class": _node, "lapsed": {_node: "2027-03-01"}}) == {expected}
}
