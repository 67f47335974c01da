package tierkeeper.rules.pdb_blocks_eviction_test

import data.tierkeeper.rules.pdb_blocks_eviction as rule

test_no_unavailable_pod if {
	found := rule.report with input as {"disruptionBudget": {"maxUnavailable": {"text": "0", "pods": 0}}}
	found == {{
		"path": ["spec", "maxUnavailable"],
		"message": concat("", [
			"maxUnavailable of 0 allows no disruption, which blocks node drains and does not stop preemption; ",
			"use maxUnavailable: 1, and a higher PriorityClass against preemption",
		]),
	}}
}

test_all_of_a_known_count_is_one_finding if {
	budget := {"replicas": 3, "minAvailable": {"text": "100%", "percent": 100, "pods": 3}}
	count(rule.report) == 1 with input as {"disruptionBudget": budget}
}

test_a_workload_at_zero_blocks_nothing if {
	rule.report == set() with input as {"disruptionBudget": {"replicas": 0, "minAvailable": {"text": "1", "pods": 1}}}
}
