# METADATA
# description: Gathers the `report` of every package under `tierkeeper.rules`. There is no registry.
package tierkeeper.main

# METADATA
# description: Every finding, with its rule's id. Modes and exceptions are applied by the caller.
# entrypoint: true
findings contains object.union(_as_object(finding), {"rule": replace(name, "_", "-")}) if {
	some name, finding
	data.tierkeeper.rules[name].report[finding]
}

# Anything else becomes the message. The caller refuses one that is not text, so nothing is lost.
_as_object(finding) := finding if {
	is_object(finding)
} else := {"message": finding}
