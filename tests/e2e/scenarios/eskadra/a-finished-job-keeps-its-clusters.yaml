about: A finished Job whose binding is deleted by hand keeps its cluster, so its copy still goes with it.
steps:
- apply:
    policy/main: {select: job/once, clusters: [member1]}
    job/once:
- {expect: {job/once: {conditions: {Complete: true}}}, within: 90}
- expect: {binding/once-job: {uid: {$save: BINDING}}}
- delete: binding/once-job
- expect: {binding/once-job: {uid: {$not: $BINDING}, spec.clusters: [{name: member1}], conditions: {FullyApplied: true}}}
- {expect: {job/once: {conditions: {Complete: true}}}, in: member1}
- delete: job/once
- {expect: {job/once: absent}, in: member1}
