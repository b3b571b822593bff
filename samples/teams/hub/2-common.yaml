# The accounts are kept apart, as whoever may write Secrets beside an account can get its token.
apiVersion: v1
kind: Namespace
metadata:
  name: people
  labels: {namespace.karmada.io/skip-auto-propagation: "true"}
---
# It names no cluster, so each team's objects go to all that the team may use.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: teams
spec:
  resourceSelectors:
  - {apiVersion: v1, kind: LimitRange}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
