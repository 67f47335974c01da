# Two nodes, four VKE quotas and their pods, with the figures of the example in Volcengine's guide
# to capacity scheduling. The cluster can guarantee 7160m of CPU and 26058199859200m of memory.
# The quotas promise 60Gi of memory and 3 GPUs, so only their CPU fits.
apiVersion: v1
kind: Node
metadata: {name: node-a}
status:
  allocatable: {cpu: 3900m, memory: 13405538713600m, ephemeral-storage: '94636958359', pods: '63'}
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Node
metadata: {name: node-b}
status:
  allocatable: {cpu: 3900m, memory: 13405538713600m, ephemeral-storage: '94636958359', pods: '63'}
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Namespace
metadata: {name: namespace-1}
---
apiVersion: v1
kind: Namespace
metadata: {name: namespace-2}
---
apiVersion: v1
kind: Namespace
metadata: {name: namespace-3}
---
apiVersion: scheduling.vke.volcengine.com/v1beta1
kind: ElasticQuota
metadata:
  name: root.1
  namespace: kube-system
  labels: {vke.volcengine.com/elasticquota-parent: root, vke.volcengine.com/elasticquota-is-parent: 'true', vke.volcengine.com/elasticquota-allow-lent: 'true'}
spec:
  min: {cpu: 2, memory: 40Gi, nvidia.com/gpu: 2}
  max: {cpu: 4, memory: 40Gi, nvidia.com/gpu: 2}
---
apiVersion: scheduling.vke.volcengine.com/v1beta1
kind: ElasticQuota
metadata:
  name: root.2
  namespace: kube-system
  labels: {vke.volcengine.com/elasticquota-parent: root, vke.volcengine.com/elasticquota-is-parent: 'false', vke.volcengine.com/elasticquota-allow-lent: 'true'}
spec:
  min: {cpu: 4, memory: 20Gi, nvidia.com/gpu: 1}
  max: {cpu: 6, memory: 40Gi, nvidia.com/gpu: 2}
  namespaces: [namespace-3]
---
apiVersion: scheduling.vke.volcengine.com/v1beta1
kind: ElasticQuota
metadata:
  name: root.1.1
  namespace: kube-system
  labels: {vke.volcengine.com/elasticquota-parent: root.1, vke.volcengine.com/elasticquota-is-parent: 'false', vke.volcengine.com/elasticquota-allow-lent: 'true'}
spec:
  min: {cpu: 1, memory: 20Gi, nvidia.com/gpu: 1}
  max: {cpu: 4, memory: 40Gi, nvidia.com/gpu: 2}
  namespaces: [namespace-1]
---
apiVersion: scheduling.vke.volcengine.com/v1beta1
kind: ElasticQuota
metadata:
  name: root.1.2
  namespace: kube-system
  labels: {vke.volcengine.com/elasticquota-parent: root.1, vke.volcengine.com/elasticquota-is-parent: 'false', vke.volcengine.com/elasticquota-allow-lent: 'true'}
spec:
  min: {cpu: 1, memory: 20Gi, nvidia.com/gpu: 1}
  max: {cpu: 4, memory: 40Gi, nvidia.com/gpu: 2}
  namespaces: [namespace-2]
---
apiVersion: v1
kind: Pod
metadata: {name: addons, namespace: kube-system}
spec:
  nodeName: node-a
  containers:
  - name: main
    image: example
    resources:
      requests: {cpu: 440m, memory: 590Mi}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: other, namespace: default}
spec:
  nodeName: node-b
  containers:
  - name: main
    image: example
    resources:
      requests: {cpu: 200m, memory: 128Mi}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: web-0, namespace: namespace-1}
spec:
  nodeName: node-a
  containers:
  - name: main
    image: example
    resources:
      requests: {cpu: 2}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1, namespace: namespace-1}
spec:
  containers:
  - name: main
    image: example
    resources:
      requests: {cpu: 2}
status: {phase: Pending}
---
apiVersion: v1
kind: Pod
metadata: {name: job-0, namespace: namespace-3}
spec:
  nodeName: node-a
  containers:
  - name: main
    image: example
    resources:
      requests: {cpu: 1}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: job-1, namespace: namespace-3}
spec:
  nodeName: node-b
  containers:
  - name: main
    image: example
    resources:
      requests: {cpu: 1}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: job-2, namespace: namespace-3}
spec:
  nodeName: node-b
  containers:
  - name: main
    image: example
    resources:
      requests: {cpu: 1}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: job-3, namespace: namespace-3}
spec:
  nodeName: node-b
  containers:
  - name: main
    image: example
    resources:
      requests: {cpu: 1}
status: {phase: Running}
