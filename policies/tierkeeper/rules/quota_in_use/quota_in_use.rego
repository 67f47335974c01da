# METADATA
# title: Deleting a quota that has children
# description: |
#   The children would be left with no parent to draw their Min from. Deleting a whole namespace,
#   or the CRD, always passes.
# custom:
#   default_mode: enforce
#   subject: quota
#   fix: Delete or move the children first.
package tierkeeper.rules.quota_in_use

import data.tierkeeper.lib.text

report contains {
	"path": ["metadata", "name"],
	"message": $`quota "{quota.name}" still has children ({text.some_of(quota.children)}); delete or move them first`,
} if {
	quota := input.deletedQuota
	quota.children != []
}
