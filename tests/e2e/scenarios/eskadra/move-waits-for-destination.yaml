about: A move keeps the old share until the destination is healthy, and says what it waits for.
steps:
- apply: {override/fault: {select: deployment/web, rules: {member2: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}}}}
- expect: {override/fault: {conditions: {Ready: true}}}
- apply:
    policy/main: {select: deployment/web, weights: {member1: 1}}
    deployment/web: {replicas: 4}
- expect: {deployment/web: {status.readyReplicas: 4}}
- patch: {policy/main: {weights: {member1: 1, member2: 3}}}
- expect:
    binding/web-deployment:
      spec.clusters: [{name: member1, replicas: 1}, {name: member2, replicas: 3}]
      status.aggregatedStatus: [{replicas: 4}, {replicas: 3}]
      conditions: {FullyApplied: {reason: Moving, message: {$match: member1.*member2}}}
- {placed: {deployment/web: {member1: 4, member2: 3}}, holds: 3}
- patch: {policy/main: {division.weightPreference.staticWeightList: [{targetCluster: {clusterNames: [member2]}, weight: 1}]}}
- placed: {deployment/web: {member1: 4, member2: 4}}
- patch: {deployment/web: {replicas: 2}}
- {placed: {deployment/web: {member1: 4, member2: 2}}, holds: 3}
- delete: override/fault
- placed: {deployment/web: {member2: 2}}
- expect: {binding/web-deployment: {conditions: {FullyApplied: true}}}
