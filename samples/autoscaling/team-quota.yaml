# What the namespace may request in all members together, and at most how much of that in the small member3.
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata:
  name: team
spec:
  overall: {requests.cpu: "2", requests.memory: 4Gi, pods: 20}
  staticAssignments:
  - clusterName: member3
    hard: {requests.cpu: 800m}
