apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: db
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: StatefulSet, name: db}
  propagateDeps: true
  placement:
    clusterAffinity: {clusterNames: [member1]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: db
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 1
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      volumes:
      - {name: data, persistentVolumeClaim: {claimName: db}}
      containers:
      - name: db
        image: valkey/valkey:8
        volumeMounts:
        - {name: data, mountPath: /data}
