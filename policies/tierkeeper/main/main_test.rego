package tierkeeper.main_test

import data.tierkeeper.main

test_findings_carry_the_id_of_their_rule if {
	rules := {
		"first_rule": {"report": {{"message": "a", "rule": "forged"}}},
		"second": {"report": {"plain text"}},
		"silent": {"report": set()},
	}
	expected := {{"rule": "first-rule", "message": "a"}, {"rule": "second", "message": "plain text"}}
	main.findings == expected with data.tierkeeper.rules as rules
}
