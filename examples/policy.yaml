apiVersion: tierkeeper.dev/v1alpha1
kind: CapacityPolicy
metadata:
  name: default
spec:
  profiles:
    - name: online
      namespaceSelector:
        matchLabels: {env: prod}
      priority:
        allowed: [online-standard, online-critical]
        default: online-standard
      resources:
        defaultRequest: {cpu: 100m, memory: 128Mi}
        default: {memory: 512Mi}
        max: {cpu: "8", memory: 32Gi}
    - name: batch
      namespaces: [reports, "batch-*"]
      priority:
        allowed: [batch-low, batch-high]
        default: batch-low
  grants:
    - classes: [system-node-critical]
      namespaces: [cilium]
      serviceAccounts: [cilium]
      reason: CNI agent
