# Resources other than cpu, memory and ephemeral-storage: `input.pod.types` lists those in use.
package tierkeeper.rules.resources_valid

import data.tierkeeper.lib.pod

report contains pod.finding(holder, _written_side(holder, resource), resource, details) if {
	some resource, type in input.pod.types
	some holder in pod.holders
	some about, problem in _problems(holder, resource, type)

	details := {"about": about, "message": $"{pod.named(holder)} {problem}"}
}

# A request may only be a copy of the limit, so the limit is the one to point at.
_written_side(holder, resource) := "limits" if {
	holder.limits[resource]
} else := "requests"

_problems(holder, resource, type) := {about: problem |
	holder.requests[resource]
	some about in ["name", "step", "overcommit", "alone"]
	problem := _problem(about, holder, resource, type)
}

_problem("name", _, resource, type) := problem if {
	type.kind == "unknown"
	problem := $`names the unknown resource "{resource}"; use cpu, memory or a name such as nvidia.com/gpu`
}

_problem("step", holder, resource, type) := $"asks for a fraction of {resource}; use a whole number" if {
	type.kind == "extended"
	_off_step(holder, resource, type.step)
}

_problem("step", holder, resource, type) := $"asks for part of a page of {resource}; use whole pages" if {
	type.kind == "hugepages"
	_off_step(holder, resource, type.step)
}

_problem("overcommit", holder, resource, type) := problem if {
	type.kind in {"extended", "hugepages"}
	request := holder.requests[resource]
	not holder.limits[resource].milli <= request.milli
	problem := $"requests {request.text} of {resource}, which cannot be overcommitted; set an equal limit"
}

_problem("alone", holder, resource, type) := $"asks for {resource} alone; request cpu or memory too" if {
	type.kind == "hugepages"
	not holder.requests.cpu
	not holder.requests.memory
}

_off_step(_, _, 0)

_off_step(holder, resource, step) if {
	step > 0
	some side in ["requests", "limits"]
	holder[side][resource].milli % step != 0
}
