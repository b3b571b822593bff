about: A member's namespace outlives the hub's if it holds something of the member's own, or was there first.
steps:
- {apply: {namespace/$NS-first: {labels.owner: member}}, in: member2}
- apply: {namespace/$NS-first: {labels.owner: hub}, namespace/$NS-used: {}}
- {expect: {namespace/$NS-used: {}}, in: members}
- {expect: {namespace/$NS-first: {labels.owner: hub}}, in: [member1, member3]}
- {apply: {configmap/local: {}}, in: member1, namespace: $NS-used}
- apply: {policy/main: {select: deployment/web}, deployment/web: {}}
  namespace: $NS-used
- {expect: {deployment/web: {status.readyReplicas: 6}}, namespace: $NS-used}
- delete: [namespace/$NS-first, namespace/$NS-used]
- {expect: {namespace/$NS-used: absent, namespace/$NS-first: absent}, in: member3, within: 120}
- {expect: {namespace/$NS-used: {labels: {karmada.io/managed: null}, status.phase: Active}}, in: member1}
- {expect: {configmap/local: {}, deployment/web: absent}, in: member1, namespace: $NS-used}
- {expect: {namespace/$NS-first: {labels.owner: member, status.phase: Active}}, in: member2}
