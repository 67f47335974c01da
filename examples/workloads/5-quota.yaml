# Denied: together with the shop's quota, it guarantees more CPU than the nodes have.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: reports, namespace: reports}
spec:
  min: {cpu: "4", memory: 8Gi}
  max: {cpu: "6", memory: 16Gi}
