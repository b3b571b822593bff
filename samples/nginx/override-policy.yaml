# member3 runs the smaller Alpine image.
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata:
  name: nginx
spec:
  resourceSelectors:
  - apiVersion: apps/v1
    kind: Deployment
    name: nginx
  overrideRules:
  - targetCluster:
      clusterNames: [member3]
    overriders:
      imageOverrider:
      - component: Tag
        operator: add
        value: -alpine
