# The hub refuses this from a team, which may not write LimitRanges.
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata:
  name: lift-limits
spec:
  resourceSelectors:
  - {apiVersion: v1, kind: LimitRange}
  overrideRules:
  - overriders:
      plaintext:
      - {path: /spec/limits/0/max/cpu, operator: replace, value: "64"}
