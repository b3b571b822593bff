about: With the annotation, a move does not wait for its destination.
steps:
- apply:
    override/fault: {select: deployment/web, rules: {member2: {imageOverrider: [{component: Tag, operator: replace, value: broken}]}}}
    policy/main: {select: deployment/web, clusters: [member1], annotations: {eskadra.dev/move: Directly}}
    deployment/web:
- expect: {deployment/web: {status.readyReplicas: 2}}
- patch: {policy/main: {clusters: [member2]}}
- placed: {deployment/web: [member2]}
