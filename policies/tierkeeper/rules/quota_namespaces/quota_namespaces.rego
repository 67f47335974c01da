# METADATA
# title: A namespace under two quotas, a leaf with none, a parent with some
# description: |
#   A namespace belongs to one quota, across all dialects. A scheduler-plugins quota claims its own
#   namespace, and so does a Koordinator quota that is named after it. Only VKE needs each leaf to
#   list a namespace, since Koordinator can bind pods by label.
# custom:
#   default_mode: enforce
#   subject: quota
#   fix: Remove the namespace from the other quota first, and list namespaces on leaves only.
package tierkeeper.rules.quota_namespaces

import data.tierkeeper.lib.text

report contains {"path": value.path, "about": value.problem, "message": value.problem} if {
	some value in input.quota.malformed.namespaces
}

report contains {
	"path": input.quota.paths.namespaces,
	"about": $"shared {namespace}",
	"message": $`namespace "{namespace}" is already under quota {text.some_of(rivals)}; release it there first`,
} if {
	some namespace, rivals in input.quota.rivals
}

report contains {
	"path": input.quota.paths.namespaces,
	"about": "none",
	"message": $"a {input.quota.dialect.title} leaf quota needs a namespace; list one, or mark it as a parent",
} if {
	input.quota.dialect.leafNeedsNamespace
	input.quota.isParent == false
	input.quota.namespaces == []
	input.quota.malformed.namespaces == []
}

report contains {
	"path": input.quota.paths.namespaces,
	"about": $"parent {namespace}",
	"message": $`a parent quota cannot hold namespace "{namespace}"; move it to a child`,
} if {
	input.quota.isParent
	some namespace in input.quota.namespaces
}
