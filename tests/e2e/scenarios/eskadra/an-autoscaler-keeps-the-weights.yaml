about: An autoscaler's bounds are divided as its workload is, follow it to another cluster, and add up on the hub.
steps:
- apply:
    policy/main: {select: [deployment/web, hpa/web, pdb/web], weights: {member1: 70, member3: 30}}
    pdb/web: {spec.minAvailable: 7}
    hpa/web: {spec.minReplicas: 10, spec.maxReplicas: 20}
    deployment/web: {replicas: null}
- {expect: {hpa/web: {spec: {minReplicas: 7, maxReplicas: 14}}, pdb/web: {spec.minAvailable: 5}}, in: member1}
- {expect: {hpa/web: {spec: {minReplicas: 3, maxReplicas: 6}}, pdb/web: {spec.minAvailable: 2}}, in: member3}
- {placed: {deployment/web: {member1: 7, member3: 3}}, within: 90}
- {expect: {hpa/web: {status.currentReplicas: 10}}, within: 90}
- patch: {policy/main: {weights: {member3: 1}}}
- {placed: {deployment/web: [member3]}, within: 120}
- {expect: {hpa/web: {spec: {minReplicas: 10, maxReplicas: 20}}, deployment/web: {status.readyReplicas: 10}}, in: member3, within: 0}
- {expect: {hpa/web: {spec.maxReplicas: 1}}, in: member1}
