apiVersion: v1
kind: Pod
metadata:
  labels: {team: search}
spec:
  nodeSelector: {kubernetes.io/os: linux}
  securityContext: {runAsUser: 1000}
  containers:
    - name: sandbox
      env: [{name: CI, value: "true"}]
      resources:
        requests: {cpu: 100m, memory: 32Mi}
      volumeMounts: [{name: work, mountPath: /workspace}]
  volumes: [{name: work, emptyDir: {sizeLimit: 10Gi}}]
