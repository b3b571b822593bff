# On the local fleet, a pod fails if its image or its ConfigMap has the word "broken" in it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront
data:
  THEME: light
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  replicas: 2
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
      - name: storefront
        image: nginx:1.28
        envFrom:
        - configMapRef: {name: storefront}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: storefront
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: storefront}
  propagateDeps: true
  placement:
    clusterAffinity:
      clusterNames: [member1, member2, member3]
