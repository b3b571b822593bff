# Each of three members gets two of the six workers.
apiVersion: example.com/v1
kind: WorkerPool
metadata:
  name: renderers
spec:
  workers: 6
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: renderers
spec:
  resourceSelectors:
  - {apiVersion: example.com/v1, kind: WorkerPool}
  placement:
    clusterAffinity:
      clusterNames: [member1, member2, member3]
    replicaScheduling:
      replicaSchedulingType: Divided
