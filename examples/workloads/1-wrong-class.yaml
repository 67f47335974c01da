# Denied: a report job may not use the class of the online services.
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: reports}
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          priorityClassName: online-critical
          restartPolicy: Never
          containers:
            - name: report
              image: busybox
              resources:
                requests: {cpu: "1", memory: 1Gi}
                limits: {memory: 1Gi}
