about: A divided workload with an autoscaler of its own has a replica in each weighted cluster, and can still be stopped.
steps:
- apply:
    policy/main: {select: deployment/web, weights: {member1: 9, member3: 1}, annotations: {eskadra.dev/keep-together: "true"}}
    hpa/web: {spec.minReplicas: 4}
    deployment/web: {replicas: null, annotations: {eskadra.dev/replica-status: PerCluster}}
- {placed: {deployment/web: {member1: 3, member3: 1}}, within: 90}
- expect:
    binding/web-deployment: {status.aggregatedStatus: [&owned {autoscaler: web, replicas: 1}, *owned]}
    deployment/web: {status: {replicas: 1, readyReplicas: 1}}
  within: 60
- patch: {deployment/web: {replicas: 0}}
- placed: {deployment/web: {member1: 0, member3: 0}}
- patch: {deployment/web: {replicas: 1}}
- {placed: {deployment/web: {member1: 3, member3: 1}}, within: 90}
