about: Overwrite takes a namespace over only in the clusters that the policy names.
steps:
- {apply: {namespace/$NS-shared: {labels.owner: member}}, in: [member1, member2]}
- apply:
    clusterpolicy/$NS: {select: namespace/$NS-shared, clusters: [member1], spec.conflictResolution: Overwrite}
    namespace/$NS-shared: {labels.owner: hub}
- {expect: {namespace/$NS-shared: {labels.owner: hub}}, in: [member1, member3]}
- {expect: {namespace/$NS-shared: {labels: {owner: member, karmada.io/managed: null}}}, in: member2, holds: 3}
