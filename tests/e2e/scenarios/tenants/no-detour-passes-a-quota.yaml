about: Neither a move, a new target for an autoscaler nor a new cluster for one brings in what a quota has refused.
steps:
- apply: {quota/team: {spec.overall: {cpu: 1}}}
- expect: {quota/team: {conditions: {Ready: true}}}
- apply:
    policy/web: {select: deployment/web, clusters: [member1]}
    override/large:
      select: deployment/web
      rules: {member2: {plaintext: [{path: /spec/template/spec/containers/-, operator: add, value: {name: more, image: more, resources: {requests: {cpu: 11.5}}}}]}}
    deployment/web: {replicas: 1, cpu: 100m}
- placed: {deployment/web: [member1]}
- patch: {policy/web: {clusters: [member2]}}
- {expect: {deployment/web: {pod.containers: [{name: app}]}}, in: member2}
- apply:
    policy/small: {select: deployment/small, clusters: [member1, member2], annotations: {eskadra.dev/keep-together: 'true'}}
    deployment/small: {replicas: 1, cpu: 10m}
    hpa/small: {spec.maxReplicas: 40}
- placed: {hpa/small: [member1, member2]}
- expect: {quota/team: {status.overallUsed.cpu: 900m}}
- patch: {policy/small: {clusters: [member1, member2, member3]}}
- expect: {binding/small-horizontalpodautoscaler: &refused {conditions: {Scheduled: {reason: QuotaExceeded}}}}
- {placed: {deployment/small: {count: 3}, hpa/small: [member1, member2]}, holds: 3}
- apply: {policy/scaler: {select: hpa/small, clusters: [member2]}}
- patch: {policy/small: {clusters: [member2]}}
- {expect: {quota/team: {status.overallUsed.cpu: 500m}}, within: 60}
- patch: {hpa/small: {spec.scaleTargetRef.name: web}}
- expect: {binding/small-horizontalpodautoscaler: *refused}
- {expect: {hpa/small: {spec.scaleTargetRef.name: small}}, in: member2, holds: 3}
- apply: {override/aim: {select: hpa/small, rules: {all: {plaintext: [{path: /spec/scaleTargetRef/name, operator: replace, value: web}]}}}}
- patch: {hpa/small: {spec.scaleTargetRef.name: small}}
- expect: {binding/small-horizontalpodautoscaler: {conditions: {FullyApplied: {message: {$match: what an autoscaler scales}}}}}
