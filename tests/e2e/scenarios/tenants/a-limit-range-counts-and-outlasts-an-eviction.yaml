about: A quota counts the requests that a LimitRange gives, and that stays in a tainted cluster for the pods of another policy.
serial: true
steps:
- apply:
    quota/team: {spec.overall: {cpu: 300m}}
    policy/guards: {select: limitrange}
    policy/main: {select: deployment/web, clusters: [member1]}
    deployment/web: {}
- expect: {deployment/web: {status.readyReplicas: 2}}
- apply: {limitrange/team: {}}
- expect: {quota/team: {status.overallUsed.cpu: 200m}}
- patch: {deployment/web: {replicas: 4}}
- expect: {binding/web-deployment: {conditions: {Scheduled: {reason: QuotaExceeded}}}}
- patch: {cluster/member1: {spec.taints: [{key: example.com/outage, effect: NoExecute}]}}
- expect: {binding/team-limitrange: {status.keptForPods: [member1]}}
- {placed: {limitrange/team: {count: 3}, deployment/web: {member1: 2}}, holds: 5}
- delete: deployment/web
- {placed: {limitrange/team: [member2, member3]}, within: 60}
