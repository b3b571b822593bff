about: Pods that a suspension keeps running count, though their template has been scaled down.
steps:
- apply: {quota/team: {spec.overall: {pods: 4}}}
- expect: {quota/team: {conditions: {Ready: true}}}
- apply:
    policy/first: {select: deployment/first, clusters: [member1]}
    policy/second: {select: deployment/second, clusters: [member1]}
    deployment/first: {replicas: 4}
- placed: {deployment/first: {member1: 4}}
- patch: {policy/first: {spec.suspension.dispatching: true}}
- expect: {binding/first-deployment: {spec.suspension.dispatching: true}}
- patch: {deployment/first: {replicas: 1}}
- expect: {binding/first-deployment: {replicas: 1}}
- apply: {deployment/second: {replicas: 3}}
- expect: {binding/second-deployment: {conditions: {Scheduled: {reason: QuotaExceeded}}}}
- patch: {policy/first: {spec.suspension: null}}
- placed: {deployment/first: {member1: 1}, deployment/second: {member1: 3}}
