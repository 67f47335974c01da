package tierkeeper.rules.admin_only_test

import data.tierkeeper.rules.admin_only as rule

test_a_tenant_is_denied if {
	found := rule.report with input as _change([], {"reserved": true})
	found == {{
		"path": [],
		"kept": false,
		"message": `only administrators may delete PriorityClass "gold"; ask one of: platform, system:masters`,
	}}
}

test_an_administrator_is_recorded if {
	every group in ["platform", "system:masters"] {
		found := rule.report with input as _change([group], {"reserved": true})
		found == {{"path": [], "ceiling": "audit", "message": `an administrator may delete PriorityClass "gold"`}}
	}
}

test_only_a_looser_budget_is_reported if {
	before := {"spec": {"hard": {"pods": {"milli": 2000, "text": "2"}}}}
	looser := {name |
		some name, hard in {"lower": {"pods": {"milli": 1000}}, "higher": {"pods": {"milli": 3000}}, "lifted": {}}
		count(rule.report) > 0 with input as _change([], {"budget": {"before": before, "after": {"spec": {"hard": hard}}}})
	}
	looser == {"higher", "lifted"}
}

test_a_namespace_may_keep_its_restricted_profile if {
	gain := {"profile": {"name": "prod", "restricted": true}, "previousProfile": "prod"}
	rule.report == set() with input as _change([], {"namespace": gain})
}

_change(groups, more) := {"change": object.union(
	{
		"operation": "DELETE",
		"kind": "PriorityClass",
		"name": "gold",
		"user": {"name": "someone", "groups": groups},
		"admins": {"groups": ["platform"], "users": []},
	},
	more,
)}
