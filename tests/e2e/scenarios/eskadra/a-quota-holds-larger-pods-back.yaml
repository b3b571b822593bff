about: Pods that grow past a quota are not sent, and their workload can still shrink, move and leave clusters, whatever else is refused.
steps:
- apply: {quota/team: {spec.overall: {cpu: 1, services: 1}}}
- expect: {quota/team: {conditions: {Ready: {reason: NotEnforced, message: {$match: '^services is not'}}}}}
- apply:
    policy/main: {select: deployment, clusters: [member1, member3]}
    deployment/web: {replicas: 4, cpu: 100m}
- placed: {deployment/web: {member1: 4, member3: 4}}
- patch: {deployment/web: {cpu: 250m}}
- expect: {binding/web-deployment: {conditions: {Scheduled: {reason: QuotaExceeded}}}}
- patch: {deployment/web: {replicas: 3}}
- {expect: {deployment/web: {replicas: 3, cpu: 100m}}, in: [member1, member3], holds: 2}
- patch: {policy/main: {clusters: [member1]}}
- {expect: {deployment/web: {replicas: 3, cpu: 250m}}, in: member1, within: 60}
- expect: {quota/team: {status.overallUsed.cpu: 750m}}
- patch: {policy/main: {clusters: [member1, member2]}}
- expect: {binding/web-deployment: {conditions: {Scheduled: {reason: QuotaExceeded}}}}
- placed: {deployment/web: [member1]}
- patch: {deployment/web: {cpu: 2}}
- patch: {policy/main: {clusters: [member2]}}
- patch: {deployment/web: {replicas: 2}}
- {expect: {deployment/web: {replicas: 2, cpu: 250m}}, in: member2}
- {placed: {deployment/web: {member2: 2}}, within: 60}
- patch: {policy/main: {clusters: [member1, member2, member3]}}
- patch: {deployment/web: {cpu: 400m, replicas: 1}}
- {expect: {deployment/web: {replicas: 1, cpu: 250m}}, in: members, holds: 2}
