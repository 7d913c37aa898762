# Runs the reaper every minute. Name an image of yours that has the `moorage` command and libpq, and
# put the store's URL in the secret.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: reaper
  namespace: moorage
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: host
          restartPolicy: Never
          containers:
            - name: reaper
              image: registry.example/your-host
              command: [moorage, reap]
              env:
                - {name: MOORAGE_HOME, value: /tmp/moorage}
                - name: MOORAGE_STORE
                  valueFrom: {secretKeyRef: {name: moorage, key: store}}
