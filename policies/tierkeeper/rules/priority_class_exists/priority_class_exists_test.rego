package tierkeeper.rules.priority_class_exists_test

import data.tierkeeper.lib.pod_test as given
import data.tierkeeper.rules.priority_class_exists

_report(priority) := report if {
	facts := given.facts({"priority": priority}, {})
	report := priority_class_exists.report with input as facts
}

test_a_missing_class if {
	message := `PriorityClass "gold" does not exist, so no pod can be created; create it or name another`
	_report({"class": "gold", "missing": true, "refused": false}) == {given.on_class("gold", message)}
}

test_an_existing_class_passes if _report({"class": "gold"}) == set()

test_a_certain_refusal_is_left_to_resources_valid if {
	_report({"class": "gold", "missing": true, "refused": true}) == set()
}
