# Denied: there is no cpu request, and the batch profile has no default for one.
apiVersion: apps/v1
kind: Deployment
metadata: {name: exporter, namespace: reports}
spec:
  selector:
    matchLabels: {app: exporter}
  template:
    metadata:
      labels: {app: exporter}
    spec:
      containers:
        - name: exporter
          image: busybox
          resources:
            limits: {memory: 256Mi}
