# METADATA
# title: A GPU pod that names no owner
# description: An idle GPU is costly, so the people on call must know whom to ask about it.
# custom:
#   default_mode: enforce
#   fix: Add an `owner` label to the pod or its template.
package tierkeeper.rules.gpu_needs_owner

report contains {"path": ["metadata", "labels", "owner"], "message": message} if {
	# A fact: the whole pod's request, after every kind of defaulting.
	gpus := input.pod.requests["nvidia.com/gpu"]
	gpus.milli > 0

	# The pod, or the template, as it was written.
	not input.pod.metadata.labels.owner

	# The whole request.
	kind := input.request.kind.kind

	message := sprintf("this %s asks for %s GPUs and names no owner; add the label", [kind, gpus.text])
}
