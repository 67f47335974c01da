# Allowed: the online profile gives it a class, requests and a memory limit.
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  containers:
    - name: web
      image: nginx
