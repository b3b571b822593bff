# Whoever is bound to this may approve, and may not edit the workload.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollout-approver
rules:
- apiGroups: [eskadra.dev]
  resources: [rolloutactions]
  verbs: [get, list, create, approve, pause, resume]   # there are also undo, skip and force
- apiGroups: [work.karmada.io]
  resources: [resourcebindings]
  verbs: [get, list]
- apiGroups: [eskadra.dev]
  resources: [releases]
  verbs: [get, list]
