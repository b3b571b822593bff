apiVersion: v1
kind: Namespace
metadata:
  name: research
  labels:
    team: research
    pod-security.kubernetes.io/enforce: baseline
    eskadra.dev/federated: "true"   # for a hub in host mode
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: research, namespace: people}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: editors, namespace: research}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: eskadra-editor}
subjects:
- {kind: ServiceAccount, name: research, namespace: people}
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata: {name: team, namespace: research}
spec:
  overall: {requests.cpu: "2", requests.memory: 4Gi, pods: 10}
---
# A member gives these requests to a container that has none.
apiVersion: v1
kind: LimitRange
metadata: {name: team, namespace: research}
spec:
  limits:
  - {type: Container, max: {cpu: "1", memory: 1Gi}, defaultRequest: {cpu: 10m, memory: 16Mi}}
---
# The teams share member2. Only its own pods may call a team's pods, until it adds a policy that says otherwise.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: team, namespace: research}
spec:
  podSelector: {}
  ingress:
  - from: [{podSelector: {}}]
