# METADATA
# title: A pod below its class's qos
# description: |
#   Priority protects a pod from the scheduler, but a node under pressure first evicts pods that use
#   more than they request. A class whose entry in `classes` has `qos` takes only pods of at least
#   that QoS class.
# custom:
#   default_mode: enforce
#   subject: pod
#   fix: For Guaranteed, set cpu and memory limits equal to the requests on every container.
package tierkeeper.rules.qos_required

import data.tierkeeper.lib.qos

report contains qos.shortfall(wanted, $`class "{input.pod.priority.class}"`) if {
	wanted := input.pod.classEntry.qos
}
