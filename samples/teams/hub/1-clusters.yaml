# These come before the namespaces, so that no namespace goes to a cluster that it may not use.
apiVersion: eskadra.dev/v1alpha1
kind: ConfinementPolicy
metadata:
  name: shop
spec:
  namespaceSelector: {matchLabels: {team: shop}}
  clusterAffinity:
    labelSelector: {matchLabels: {site: cloud}}
---
apiVersion: eskadra.dev/v1alpha1
kind: ConfinementPolicy
metadata:
  name: research
spec:
  namespaces: [research]
  clusterAffinity:
    clusterNames: [member2, member3]
