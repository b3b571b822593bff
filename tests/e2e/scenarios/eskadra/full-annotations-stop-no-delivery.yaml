about: What kubectl apply records of a large object may leave no space for the policy's annotations.
steps:
- repeat: {LONG: [x, 262080]}
- apply:
    policy/main: {select: configmap, clusters: [member1]}
    configmap/large: {annotations: {kubectl.kubernetes.io/last-applied-configuration: $LONG}}
- placed: {configmap/large: [member1]}
- apply: {policy/another: {select: configmap/large, clusters: [member2]}}
- patch: {configmap/large: {data.colour: blue}}
- {expect: {configmap/large: {data.colour: blue}}, in: member1}
- placed: {configmap/large: [member1]}
- apply: {configmap/over: {annotations.a: $LONG}}
- expect: {binding/over-configmap: {conditions: {FullyApplied: {status: "False", message: {$match: metadata.annotations}}}}}
