about: No policy, dependency, failover or rebalance takes a confined namespace outside, and nor does the namespace itself go there.
serial: true
steps:
- apply: {confinement/$NS: {spec.namespaceSelector.matchLabels: {team: $NS}, spec.clusterAffinity.clusterNames: [member1, member3]}}
- expect: {confinement/$NS: {conditions: {Ready: true}}}
- apply: {namespace/$NS-team: {labels.team: $NS}}
- {expect: {namespace/$NS-team: {}}, in: [member1, member3]}
- apply:
    policy/all: {select: deployment/all, spec.propagateDeps: true}
    policy/outside: {select: deployment/outside, clusters: [member2]}
    policy/spare:
      select: deployment/spare
      placement.clusterAffinities: [{affinityName: home, clusterNames: [member1]}, {affinityName: spare, clusterNames: [member2]}]
    configmap/settings:
    deployment/all: {container.envFrom: [{configMapRef: {name: settings}}]}
    deployment/outside:
    deployment/spare:
  namespace: $NS-team
- {placed: {deployment/all: [member1, member3], configmap/settings: [member1, member3], deployment/spare: [member1]}, namespace: $NS-team}
- expect: {binding/outside-deployment: {conditions: {Scheduled: {status: 'False', message: {$match: 'member2: is ruled out by the ConfinementPolicy $NS'}}}}}
  namespace: $NS-team
- patch: {cluster/member1: {spec.taints: [{key: example.com/outage, effect: NoExecute}]}}
- {expect: {binding/spare-deployment: {status.evictions: [{phase: Blocked, message: {$match: ConfinementPolicy}}]}}, namespace: $NS-team}
- apply: {rebalancer/$NS: {spec.workloads: [{apiVersion: apps/v1, kind: Deployment, namespace: $NS-team, name: spare}]}}
- {expect: {binding/spare-deployment: {spec.rescheduleTriggeredAt: {$match: T}}}, namespace: $NS-team}
- {expect: {namespace/$NS-team: absent}, in: member2}
- delete: confinement/$NS
- {placed: {deployment/outside: [member2], deployment/spare: [member2]}, namespace: $NS-team, within: 60}
