package tierkeeper.rules.limits_required_test

import data.tierkeeper.lib.pod_test as given
import data.tierkeeper.rules.limits_required

_report(own) := report if {
	facts := given.facts(own, {})
	report := limits_required.report with input as facts
}

_only(message) := {given.on_app("limits", "memory", {"message": $`container "app" {message}`})}

_memory := {"memory": given.mebi(64)}

test_a_limit_passes if _report({"containers": [given.app({}, _memory)]}) == set()

test_a_pod_level_limit_passes if {
	_report({"containers": [given.app({}, {})], "podLevel": given.pod_level({}, _memory, {})}) == set()
}

test_the_fix_starts_from_the_request if {
	_report({"containers": [given.app(_memory, {})]}) == _only("has no memory limit; set one of at least 64Mi")
}

test_a_limit_of_zero if {
	report := _report({"containers": [given.app({}, {"memory": given.milli(0)})]})
	report == _only("has a memory limit of zero, which limits nothing; set one")
}

test_an_unreadable_limit_is_not_called_absent if {
	_report({"containers": [given.app({}, {})], "malformed": [{"container": "app", "resource": "memory"}]}) == set()
}
