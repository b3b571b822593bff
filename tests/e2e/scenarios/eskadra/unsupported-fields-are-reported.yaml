about: A field that this release does not honour shows in the policy's status, and a placement is never guessed.
steps:
- apply:
    policy/main: {select: deployment/web, clusters: [member1]}
    deployment/web:
- placed: {deployment/web: [member1]}
- expect: {policy/main: {conditions: {Ready: true}}}
- patch: {policy/main: {clusters: [member2], division: {replicaDivisionPreference: Aggregated}}}
- expect:
    policy/main: {conditions: {Ready: &unsupported {status: "False", message: {$match: Aggregated}}}}
    binding/web-deployment: {conditions: {Scheduled: *unsupported}}
    deployment/web: {conditions: {Progressing: *unsupported}}
- {placed: {deployment/web: [member1]}, holds: 2}
