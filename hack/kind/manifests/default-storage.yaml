# No provisioner runs here, so the default StorageClass has a few volumes made by hand.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: local-1}
  spec: &volume
    storageClassName: standard
    capacity: {storage: 8Gi}
    accessModes: [ReadWriteOnce]
    local: {path: /var/volumes/1}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: local-2}, spec: {<<: *volume, local: {path: /var/volumes/2}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: local-3}, spec: {<<: *volume, local: {path: /var/volumes/3}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: local-4}, spec: {<<: *volume, local: {path: /var/volumes/4}}}
