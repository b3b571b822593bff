about: A policy for every Service neither takes over nor deletes the one through which a member's pods reach its API server.
serial: true
steps:
- {expect: {service/kubernetes: {uid: {$save: UID}}}, in: member2, namespace: default}
- apply:
    policy/$NS: {select: [service, configmap/$NS], clusters: [member2], spec.conflictResolution: Overwrite}
    configmap/$NS:
  namespace: default
- {placed: {configmap/$NS: [member2]}, namespace: default, within: 90}
- pause: 5
- {patch: {policy/$NS: {clusters: [member3]}}, namespace: default}
- {placed: {configmap/$NS: [member3]}, namespace: default, within: 90}
- {expect: {service/kubernetes: {uid: $UID, labels: {karmada.io/managed: null}}}, in: member2, namespace: default, holds: 15}
