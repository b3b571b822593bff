about: A policy's warnings follow its Works, though neither a template nor a binding changes with them.
steps:
- apply:
    policy/main: {select: [deployment/web, hpa/web], clusters: [member1], annotations: {eskadra.dev/keep-together: "true"}}
    deployment/web:
    hpa/web:
- {expect: {hpa/web: {}, deployment/web: {}}, in: member1}
# An autoscaler that is bound before its workload has a placement of its own for a moment, and would not leave.
- expect: {binding/web-horizontalpodautoscaler: {annotations: {eskadra.dev/follows: {$match: .}}}}
- {patch: {hpa/web: {metadata.finalizers: [example.com/hold]}}, in: member1}
- delete: deployment/web
- {expect: {hpa/web: {metadata.deletionTimestamp: {$match: Z}}}, in: member1, within: 60, holds: 5}
- {patch: {hpa/web: {metadata.finalizers: null}}, in: member1}
- {expect: {policy/main: {status.warnings: {$has: [{reason: IdleCompanion}]}}}, within: 60}
