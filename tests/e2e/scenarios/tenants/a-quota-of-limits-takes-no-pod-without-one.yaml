about: Under a quota of limits, a container without one is refused until a LimitRange gives it one. What ran before stays.
steps:
- apply: {policy/main: {select: [deployment, limitrange], clusters: [member1]}, deployment/old: {}}
- expect: {deployment/old: {status.readyReplicas: 2}}
- apply: {quota/team: {spec.overall: {limits.cpu: "1"}}}
- expect: {quota/team: {status.observedGeneration: 1}}
- apply: {deployment/new: {}}
- expect: {binding/new-deployment: {conditions: {Scheduled: {reason: QuotaExceeded, message: {$match: needs that limit}}}}}
- patch: {deployment/old: {replicas: 1, image: "registry.example/shop/app:2"}}
- {expect: {deployment/old: {replicas: 1, image: "registry.example/shop/app:2"}, deployment/new: absent}, in: member1}
- apply: {limitrange/team: {spec.limits: [{type: Container, default: {cpu: 100m}}]}}
- placed: {deployment/new: {member1: 2}}
