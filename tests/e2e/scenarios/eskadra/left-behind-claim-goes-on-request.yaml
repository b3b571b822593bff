about: A claim that was left behind is listed, and goes only once its template says so in the right word.
steps:
- {apply: {pv/$NS: {}}, in: [member1, member2]}
- apply:
    pvc/data:
    policy/main: {select: deployment/db, clusters: [member1], spec.propagateDeps: true, annotations: {eskadra.dev/move-without-data: "true"}}
    deployment/db: {replicas: 1, pod.volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
- {expect: {pvc/data: {status.phase: Bound}, deployment/db: {status.readyReplicas: 1}}, within: 60}
- patch: {policy/main: {clusters: [member2]}, pvc/data: {annotations: {eskadra.dev/left-behind: delete}}}
- expect: {binding/db-deployment: &left {status.leftBehind: [member1]}, binding/data-persistentvolumeclaim: *left}
  within: 90
- expect: {policy/main: {status.warnings: [{message: {$match: left-behind must be Keep or Delete}}]}}
- {placed: {pvc/data: [member1, member2]}, holds: 2}
- patch: {pvc/data: {annotations: {eskadra.dev/left-behind: Delete}}}
- {placed: {pvc/data: [member2]}, within: 60}
- expect: {binding/db-deployment: {status.leftBehind: null}}
