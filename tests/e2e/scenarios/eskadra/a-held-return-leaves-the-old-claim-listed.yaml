about: While a workload is held with its newer data, the claim in the cluster that it should return to is still left behind.
steps:
- {apply: {pv/$NS: {}}, in: [member1, member2]}
- apply:
    policy/main: {select: [deployment/db, pvc/data], clusters: [member1], annotations: {eskadra.dev/move-without-data: "true"}}
    pvc/data:
    deployment/db: {replicas: 1, pod.volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
- {expect: {pvc/data: {status.phase: Bound}, deployment/db: {status.readyReplicas: 1}}, within: 60}
- patch: {policy/main: {clusters: [member2]}}
- {placed: {deployment/db: [member2]}, within: 60}
- {expect: {binding/data-persistentvolumeclaim: {status.leftBehind: [member1]}, pvc/data: {status.phase: Bound}}, within: 60}
- patch: {policy/main: {annotations: {eskadra.dev/move-without-data: "false"}}}
- expect: {binding/db-deployment: {annotations: {eskadra.dev/move-without-data: {$not: "true"}}}}
- patch: {policy/main: {clusters: [member1]}}
- expect:
    binding/db-deployment: {conditions: {Scheduled: {reason: HeldByData}}}
    binding/data-persistentvolumeclaim: {spec.clusters: [{name: member1}], status.leftBehind: [member1], status.keptForPods: [member2]}
  within: 60
  holds: 2
