about: A smaller template frees no quota while the member goes on with the larger pods.
steps:
- apply: {quota/team: {spec.overall: {cpu: 800m}}}
- expect: {quota/team: {conditions: {Ready: true}}}
- apply:
    policy/main: {select: deployment, clusters: [member1]}
    policy/own: {select: deployment/unsent, clusters: [member1]}
    deployment/unsent: &big {replicas: 2, cpu: 100m}
    deployment/failing: *big
    deployment/retained: *big
    deployment/paused: *big
- expect: {deployment/unsent: &ready {status.readyReplicas: 2}, deployment/failing: *ready, deployment/retained: *ready, deployment/paused: *ready}
- patch: {policy/main: {select: [deployment/failing, deployment/retained, deployment/paused, deployment/next]}}
- delete: policy/own
- apply: {override/fails: {select: deployment/failing, rules: {all: {plaintext: [{path: /spec/none, operator: remove}]}}}}
- expect:
    binding/unsent-deployment: {conditions: {FullyApplied: {reason: Unclaimed}}}
    binding/failing-deployment: {conditions: {FullyApplied: {reason: FullyAppliedFailed}}}
- patch:
    deployment/unsent: {cpu: 1m}
    deployment/failing: {replicas: 0}
    deployment/retained: {replicas: 0, labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}}
    deployment/paused: {spec.paused: true, cpu: 1m}
- {expect: {deployment/paused: {cpu: 1m}, deployment/retained: {labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}}}, in: member1}
- apply: {deployment/next: {replicas: 1, cpu: 100m}}
- patch: {deployment/paused: {replicas: 9}}
- expect:
    binding/next-deployment: &refused {conditions: {Scheduled: {reason: QuotaExceeded}}}
    binding/paused-deployment: *refused
    quota/team: {status.overallUsed.cpu: 800m}
  holds: 3
- delete: override/fails
- placed: {deployment/next: {member1: 1}}
