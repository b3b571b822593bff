about: A source keeps its autoscaled size, and stays while the destination refuses the workload's Service.
steps:
- {expect: {namespace/$NS: {}}, in: member2}
- {apply: service/web, in: member2}
- apply:
    policy/main: {select: deployment/web, clusters: [member1], annotations: {eskadra.dev/keep-together: "true"}}
    policy/plain: {select: [deployment/plain, hpa/plain], clusters: [member1]}
    override/fault: {select: deployment/plain, rules: {member2: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}}}
    service/web:
    deployment/web:
    deployment/plain: {replicas: 1}
    hpa/plain: {spec.minReplicas: 3}
- {expect: {deployment/web: {status.readyReplicas: 2}, deployment/plain: {status.readyReplicas: 3}}, within: 90}
- patch: {policy/main: {clusters: [member2]}, policy/plain: {clusters: [member2]}}
- expect: {binding/web-deployment: {conditions: {FullyApplied: {message: {$match: 'member2: Service .* is not applied'}}}}}
- {placed: {hpa/plain: [member1, member2], deployment/web: [member1, member2], deployment/plain: {member1: 3, count: 2}}, within: 60, holds: 4}
- {delete: service/web, in: member2}
- {placed: {deployment/web: [member2], service/web: [member2]}, within: 120}
