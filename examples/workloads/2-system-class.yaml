# Denied: system classes need a grant.
apiVersion: v1
kind: Pod
metadata: {name: important, namespace: shop}
spec:
  priorityClassName: system-node-critical
  containers:
    - name: app
      image: nginx
