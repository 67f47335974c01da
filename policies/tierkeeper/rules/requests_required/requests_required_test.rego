package tierkeeper.rules.requests_required_test

import data.tierkeeper.lib.pod_test as given
import data.tierkeeper.rules.requests_required

_report(own, resources) := report if {
	facts := given.facts(own, {"resources": resources})
	report := requests_required.report with input as facts
}

_bare := given.app({}, {})

_lacking(resource, problem, example) := given.on_app("requests", resource, {"message": message}) if {
	message := $`container "app" {problem}; request what it needs{example}`
}

test_both_requests_pass if {
	_report({"containers": [given.app({"cpu": given.milli(1), "memory": given.mebi(1)}, {})]}, {}) == set()
}

test_absent_and_zero_requests_are_told_apart if {
	_report({"containers": [given.app({"cpu": given.milli(0)}, {})]}, {}) == {
		_lacking("cpu", "requests zero cpu", ", such as 100m"),
		_lacking("memory", "has no memory request", ", such as 128Mi"),
	}
}

test_a_pod_level_request_covers_its_own_resource if {
	own := {"containers": [_bare], "podLevel": given.pod_level({"memory": given.mebi(1)}, {}, {})}
	_report(own, {}) == {_lacking("cpu", "has no cpu request", ", such as 100m")}
}

test_the_settings_for_a_container_name_apply if {
	resources := {"containers": {"app": {"requiredRequests": ["example.com/gpu"]}}}
	_report({"containers": [_bare]}, resources) == {_lacking("example.com/gpu", "has no example.com/gpu request", "")}
}

test_an_invalid_request_is_not_called_absent if {
	own := {
		"containers": [given.app({"cpu": given.milli(-1)}, {})],
		"malformed": [{"container": "app", "resource": "memory"}],
	}
	_report(own, {}) == set()
	_report({"containers": [_bare], "malformed": [{"container": "app", "resource": ""}]}, {}) == set()
}
