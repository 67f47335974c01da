# For conftest: what Tierkeeper's pod rules find under the policy in dev/bench/check.py.
package main

spec := input.spec.template.spec if input.kind == "Deployment"

containers := array.concat(object.get(spec, "initContainers", []), spec.containers)

profile := [candidate |
	some candidate in data.spec.profiles
	some pattern in candidate.namespaces
	glob.match(pattern, [], input.metadata.namespace)
][0]

subject := sprintf("%s/%s", [input.metadata.namespace, input.metadata.name])

amount(quantity) := units.parse(sprintf("%v", [quantity]))

deny contains sprintf("%s priority-class-system: %s", [subject, spec.priorityClassName]) if {
	startswith(spec.priorityClassName, "system-")
}

deny contains sprintf("%s priority-class-allowed: %s", [subject, spec.priorityClassName]) if {
	not startswith(spec.priorityClassName, "system-")
	not spec.priorityClassName in profile.priority.allowed
}

deny contains sprintf("%s requests-required: %s %s", [subject, container.name, resource]) if {
	some container in containers
	some resource in ["cpu", "memory"]
	not container.resources.requests[resource]
	not container.resources.limits[resource]
}

deny contains sprintf("%s resource-bounds: %s %s", [subject, container.name, resource]) if {
	some container in containers
	some resource, bound in profile.resources.max
	some side in ["requests", "limits"]
	amount(container.resources[side][resource]) > amount(bound)
}

deny contains sprintf("%s resources-valid: %s %s", [subject, container.name, resource]) if {
	some container in containers
	some resource, limit in container.resources.limits
	amount(container.resources.requests[resource]) > amount(limit)
}

warn contains sprintf("%s limits-required: %s", [subject, container.name]) if {
	some container in containers
	not container.resources.limits.memory
}

warn contains sprintf("%s quantity-suspicious: %s", [subject, container.name]) if {
	some container in containers
	some side in ["requests", "limits"]
	amount(container.resources[side].memory) < 1000000
}
