about: A binding that is deleted while its template lives leaves the copies running, and they still go with the template.
steps:
- apply:
    policy/main:
      select: deployment/web
      placement.clusterAffinities: [{affinityName: first, clusterNames: [nowhere]}, {affinityName: second, clusterNames: [member3]}]
    deployment/web:
- {expect: {deployment/web: {uid: {$save: UID}}}, in: member3}
- patch: {policy/main: {placement.clusterAffinities.0.clusterNames: [member1]}}
- expect: {binding/web-deployment: {uid: {$save: BINDING}, placement.clusterAffinities.0.clusterNames: [member1]}}
- delete: binding/web-deployment
- expect: {binding/web-deployment: {uid: {$not: $BINDING}, spec.clusters: [{name: member3}], conditions: {FullyApplied: true}}}
- delete: policy/main
- expect: {binding/web-deployment: {conditions: {FullyApplied: {reason: Unclaimed}}}}
- delete: binding/web-deployment
- expect: {binding/web-deployment: absent}
- {expect: {deployment/web: {uid: $UID}}, in: member3, holds: 3}
- delete: deployment/web
- {expect: {deployment/web: absent}, in: member3}
