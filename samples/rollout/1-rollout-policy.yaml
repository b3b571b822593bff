# It comes first, so that it is in place before anything that it should hold.
apiVersion: eskadra.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: storefront
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: storefront}
  stages:
  - name: staging
    clusters: {clusterNames: [member1]}
    soak: 10s
  - name: production
    clusters: {clusterNames: [member2, member3]}
    approval: Manual
    maxConcurrent: 1
    windows:
    # No change on New Year's Eve or Day. For never from Friday to Sunday: "0 0 * * FRI" and 72h.
    - {kind: Freeze, schedule: "0 0 31 12 *", duration: 48h, timeZone: Europe/Warsaw}
  onFailure: Rollback
  progressDeadline: 2m
