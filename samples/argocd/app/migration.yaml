# Argo CD applies ordinary objects only after the PreSync hooks, so the Job's policy is a hook too, of an earlier wave.
# It names one cluster, or the migration would run in each.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: hooks
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/sync-wave: "-1"
spec:
  resourceSelectors:
  - {apiVersion: batch/v1, kind: Job}
  placement:
    clusterAffinity: {clusterNames: [member1]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    argocd.argoproj.io/hook: PreSync
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: migrate, image: "busybox:1.37", command: [echo, migrated]}
---
# It starts once the application is healthy in every cluster.
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
  annotations:
    argocd.argoproj.io/hook: PostSync
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: check, image: "busybox:1.37", command: [wget, -qO-, "http://web"]}
