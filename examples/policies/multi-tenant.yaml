# Teams share a cluster and manage their own namespaces. Only the platform team can hand out
# priority: it owns the classes, the budgets and the label that makes a namespace production.
apiVersion: tierkeeper.dev/v1alpha1
kind: CapacityPolicy
metadata:
  name: default
spec:
  admins:
    groups: [platform-admins]
  classes:
    - name: online-critical
      owner: platform
      value: 100000
      qos: Guaranteed
      requireBudget: true
      budgetCap: {requests.cpu: "200", requests.memory: 800Gi}
    - {name: online-standard, owner: platform, value: 10000}
    - {name: batch-high, owner: data, value: 1000, preemptionPolicy: Never}
    - {name: batch-low, owner: data, value: 100, preemptionPolicy: Never}
    - name: high
      owner: platform
      deprecated: {successor: online-standard, after: "2030-01-01"}
  profiles:
    - name: production
      namespaceSelector:
        matchLabels: {env: prod}
      restricted: true
      contact: "#platform"
      priority:
        allowed: [online-standard, online-critical, high]
        default: online-standard
      rules: {limits-required: enforce}
      resources:
        max: {cpu: "16", memory: 64Gi}
        maxLimitRequestRatio: {memory: 2}
        containers:
          istio-proxy:
            maxLimitRequestRatio: {memory: 8}
    # With neither `namespaces` nor a selector, this one takes all other namespaces.
    - name: everything-else
      contact: "#platform"
      priority:
        allowed: [batch-low, batch-high]
        default: batch-low
      resources:
        defaultRequest: {cpu: 100m, memory: 128Mi}
        default: {memory: 512Mi}
        max: {cpu: "8", memory: 32Gi}
  grants:
    - classes: [system-node-critical]
      namespaces: [cilium]
      serviceAccounts: [cilium]
      reason: CNI agent
