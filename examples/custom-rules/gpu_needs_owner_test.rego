package tierkeeper.rules.gpu_needs_owner_test

import data.tierkeeper.rules.gpu_needs_owner as rule

test_a_gpu_pod_without_an_owner_is_reported if {
	found := rule.report with input as _job({})
	found == {{
		"path": ["metadata", "labels", "owner"],
		"message": "this Job asks for 2 GPUs and names no owner; add the label",
	}}
}

test_a_gpu_pod_with_an_owner_passes if rule.report == set() with input as _job({"owner": "vision"})

_job(labels) := {
	"request": {"kind": {"kind": "Job"}},
	"pod": {"requests": {"nvidia.com/gpu": {"milli": 2000, "text": "2"}}, "metadata": {"labels": labels}},
}
