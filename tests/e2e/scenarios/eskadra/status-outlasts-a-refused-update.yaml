about: While a member refuses an update, what its copy does is still reported.
steps:
- apply: {policy/main: {select: statefulset, clusters: [member1]}, statefulset/db: {}}
- expect: {statefulset/db: {status.readyReplicas: 2}}
- apply: {override/main: {select: statefulset, rules: {all: {plaintext: [{path: /spec/serviceName, operator: replace, value: other}]}}}}
- expect: {binding/db-statefulset: {conditions: {FullyApplied: {reason: FullyAppliedFailed}}}}
- {patch: {pod/db-1: {status.conditions: {$condition: {type: Ready, status: 'False'}}}}, in: member1, sub: status}
- {expect: {statefulset/db: {status.readyReplicas: 1}}, within: 60}
