# A small cluster: two namespaces, four classes, two nodes and one quota.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {env: prod}
---
apiVersion: v1
kind: Namespace
metadata: {name: reports}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: online-critical}
value: 100000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: online-standard}
value: 10000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: batch-high}
value: 1000
preemptionPolicy: Never
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: batch-low}
value: 100
preemptionPolicy: Never
---
apiVersion: v1
kind: Node
metadata: {name: node-a}
status:
  allocatable: {cpu: 3900m, memory: 14Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: node-b}
status:
  allocatable: {cpu: 3900m, memory: 14Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata: {name: dns, namespace: kube-system}
spec:
  nodeName: node-a
  containers:
    - name: dns
      image: coredns/coredns
      resources:
        requests: {cpu: 300m, memory: 256Mi}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: shop, namespace: shop}
spec:
  min: {cpu: "5", memory: 16Gi}
  max: {cpu: "7", memory: 24Gi}
