about: Workloads that come at once cannot pass a quota, one that was blocked starts when the quota allows, and shrinking is never refused.
steps:
- apply: {quota/team: {spec.overall: {requests.cpu: 600m}}}
- expect: {quota/team: {conditions: {Ready: true}}}
- apply:
    deployment/a: &three {replicas: 3, cpu: 100m}
    deployment/b: *three
    deployment/c: *three
    deployment/d: *three
    deployment/e: *three
    policy/main: {select: deployment, weights: {member1: 1, member3: 2}}
- {expect: {quota/team: {status.overallUsed: {requests.cpu: 600m}}}, holds: 3}
- delete: [deployment/a, deployment/b, deployment/c]
- placed: {deployment/d: &whole {member1: 1, member3: 2}, deployment/e: *whole}
- patch: {quota/team: {spec.overall: {requests.cpu: 100m}}}
- expect: {quota/team: {status.overall: {requests.cpu: 100m}}}
- patch: {deployment/d: {replicas: 6}, deployment/e: {replicas: 2}}
- expect: {binding/d-deployment: {conditions: {Scheduled: {reason: QuotaExceeded, message: {$match: 'requests.cpu=600m.*100m.*team'}}}}}
- placed: {deployment/d: *whole, deployment/e: {total: 2}}
- patch: {quota/team: {spec.overall: {requests.cpu: 800m}}}
- placed: {deployment/d: {member1: 2, member3: 4}}
- patch: {deployment/d: {replicas: 9}}
- expect: {binding/d-deployment: {conditions: {Scheduled: false}}}
- delete: quota/team
- placed: {deployment/d: {member1: 3, member3: 6}}
