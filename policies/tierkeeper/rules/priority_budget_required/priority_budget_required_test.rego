package tierkeeper.rules.priority_budget_required_test

import data.tierkeeper.rules.priority_budget_required as rule

test_the_denial_says_what_to_create if {
	found := rule.report with input as _pod(false)
	count(found) == 1
	some finding in found
	contains(finding.message, "[{scopeName: PriorityClass, operator: In, values: [gold]}]")
}

test_a_pod_with_a_budget_passes if rule.report == set() with input as _pod(true)

test_growth_past_the_cap_is_new if {
	found := rule.report with input as _claim({"own": _amount(5), "total": _amount(11), "previous": _amount(4)})
	found == {{
		"path": ["spec", "hard", "pods"],
		"resource": "pods",
		"about": "gold",
		"kept": false,
		"message": `the budgets of class "gold" add up to 11 of pods, above its cap of 10; 4 is left for this one`,
	}}
}

test_a_first_limit_on_an_unlimited_budget_is_kept if {
	found := rule.report with input as _claim({"own": _amount(5), "total": _amount(11)})
	{finding.kept | some finding in found} == {true}
}

test_a_sum_at_the_cap_passes if {
	rule.report == set() with input as _claim({"own": _amount(4), "total": _amount(10)})
}

_pod(found) := {"namespace": "shop", "pod": {"priority": {"class": "gold"}, "classEntry": {"budget": {"found": found}}}}

_claim(more) := {"budget": {"claims": [object.union(
	{"class": "gold", "resource": "pods", "cap": _amount(10), "left": _amount(4), "covered": true},
	more,
)]}}

_amount(pods) := {"milli": pods * 1000, "text": $"{pods}"}
