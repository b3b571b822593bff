about: A bound claim that loses its place stays in the member, and outlasts its template.
steps:
- {apply: {pv/$NS: {}}, in: member1}
- apply:
    policy/main: {select: pvc/data, clusters: [member1]}
    pvc/data:
- {expect: {binding/data-persistentvolumeclaim: {status.aggregatedStatus: [{health: Healthy}]}}, within: 60}
- patch: {policy/main: {clusters: [member2]}}
- expect: {binding/data-persistentvolumeclaim: {conditions: {FullyApplied: {message: {$match: left behind .* member1}}}}}
- {placed: {pvc/data: [member1, member2]}, holds: 2}
- delete: pvc/data
- {placed: {pvc/data: [member1]}, holds: 2}
- {delete: pvc/data, in: member1}
