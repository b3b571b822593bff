about: A move waits while its destination refuses a Role of the same policy, and not for what every member refuses.
steps:
- {expect: {namespace/$NS: {}}, in: [member1, member3]}
- {apply: {role/web: {}}, in: member3}
- {apply: {configmap/theirs: {}}, in: [member1, member3]}
- apply:
    policy/main: {select: [deployment/web, role/web, configmap/theirs], clusters: [member1]}
    role/web:
    configmap/theirs:
    deployment/web:
- {expect: {deployment/web: {status.readyReplicas: 2}}, within: 90}
- patch: {policy/main: {clusters: [member3]}}
- expect: {binding/web-deployment: {conditions: {FullyApplied: {reason: Moving, message: {$match: 'member3 .Role.* is not applied'}}}}}
- {placed: {deployment/web: [member1, member3]}, holds: 4}
- {delete: role/web, in: member3}
- {placed: {deployment/web: [member3], role/web: [member3]}, within: 120}
