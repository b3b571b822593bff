about: A claim that no move has left goes with its template, also if its workload is deleted first.
steps:
- {apply: {pv/$NS: {}}, in: member1}
- apply:
    pvc/data:
    policy/main: {select: deployment/db, clusters: [member1], spec.propagateDeps: true}
    deployment/db: {replicas: 1, pod.volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
- {expect: {pvc/data: {status.phase: Bound}, deployment/db: {status.readyReplicas: 1}}, within: 60}
- delete: deployment/db
- {expect: {binding/data-persistentvolumeclaim: {status.leftBehind: [member1]}}, within: 60}
- placed: {pvc/data: [member1]}
- delete: pvc/data
- placed: {pvc/data: []}
