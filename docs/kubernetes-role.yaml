# All that claude-safe needs in its namespace. Give agents a namespace of their own: these verbs reach every pod in it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: claude-safe
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list]
