package tierkeeper.rules.priority_class_in_use_test

import data.tierkeeper.rules.priority_class_in_use as rule

test_users_are_named_with_the_override if {
	found := rule.report with input as _deleted(["Pod a/b"], 3, false)
	found == {{
		"path": ["metadata", "name"],
		"message": concat("; ", [
			`"gold" is still named by Pod a/b and 2 more, whose new pods need it`,
			"move them first, or run: kubectl annotate priorityclass gold allow=true",
		]),
	}}
}

test_the_override_leaves_a_warning if {
	found := rule.report with input as _deleted(["Pod a/b"], 1, true)
	found == {{
		"path": ["metadata", "name"],
		"ceiling": "warn",
		"message": `"gold" is still named by Pod a/b, whose new pods need it`,
	}}
}

test_an_unused_class_passes if {
	rule.report == set() with input as _deleted([], 0, false)
	rule.report == set() with input as _deleted([], 0, true)
}

_deleted(users, total, annotated) := {"deletedClass": {
	"name": "gold",
	"users": users,
	"count": total,
	"override": {"annotation": "allow", "set": annotated},
}}
