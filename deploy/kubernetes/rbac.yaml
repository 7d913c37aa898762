# A namespace for sandboxes, and the least that a host needs in it.
apiVersion: v1
kind: Namespace
metadata:
  name: sandboxes
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
# Hosts run in another namespace, since whoever can create a pod can use its namespace's secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: moorage
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: host
  namespace: moorage
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage-host
  namespace: sandboxes
rules:
  # `list` is only for the reaper, and `patch` only for a time to live.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete, list, patch]
  # A WebSocket starts as a GET, and newer servers ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # Only to say why a pod did not start in time.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorage-host
  namespace: sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: moorage-host
subjects:
  - kind: ServiceAccount
    name: host
    namespace: moorage
