# An ML cluster with two GPU models. Each is a pool, so that Min is never promised on one model and
# counted against the other. Training borrows idle GPUs, and inference can take them back.
apiVersion: tierkeeper.dev/v1alpha1
kind: CapacityPolicy
metadata:
  name: default
spec:
  admins:
    groups: [ml-platform]
    # Koordinator creates its built-in quotas itself.
    users:
      - system:serviceaccount:koordinator-system:koord-manager
      - system:serviceaccount:koordinator-system:koord-scheduler
  rules:
    # A job that can never start would wait in silence.
    quota-pod-max: enforce
  classes:
    - {name: inference, owner: ml-platform, value: 10000, qos: Guaranteed}
    - {name: training, owner: research, value: 1000}
    - {name: notebook, owner: research, value: 100, preemptionPolicy: Never}
  profiles:
    - name: serving
      namespaces: ["serving-*"]
      restricted: true
      priority: {allowed: [inference], default: inference}
    - name: research
      namespaces: ["team-*"]
      priority: {allowed: [training, notebook], default: notebook}
      resources:
        defaultRequest: {cpu: "1", memory: 4Gi}
        default: {memory: 16Gi}
        max: {nvidia.com/gpu: 8}
  grants:
    - classes: [system-node-critical]
      namespaces: [gpu-operator]
      reason: drivers and device plugins
  exceptions:
    - rules: [requests-required, limits-required]
      namespaces: [gpu-operator]
      reason: its pods come without requests
  quotas:
    dialects: {scheduling.sigs.k8s.io: koordinator}
    capacity:
      reserve: {cpu: "4", memory: 16Gi}
    pools:
      - name: h100
        nodeSelector:
          matchLabels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
        # One node's worth, so that a repair breaks no promise.
        reserve: {nvidia.com/gpu: 8}
        quotas: ["h100-*"]
      - name: l4
        nodeSelector:
          matchLabels: {nvidia.com/gpu.product: NVIDIA-L4}
        # This pool scales from zero, so its nodes say nothing of its size.
        declared: {nvidia.com/gpu: 16, cpu: "256", memory: 1Ti}
        quotas: ["l4-*"]
