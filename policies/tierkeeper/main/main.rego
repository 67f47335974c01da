# METADATA
# description: Gathers the `report` of every package under `tierkeeper.rules`. There is no registry.
package tierkeeper.main

# METADATA
# description: Every finding, with its rule's id. Modes and exceptions are applied by the caller.
# entrypoint: true
findings contains object.union(finding, {"rule": replace(name, "_", "-")}) if {
	some name, finding
	data.tierkeeper.rules[name].report[finding]
}
