about: A namespace labelled to skip stays on the hub; what needs it says so, and follows once the label is gone.
steps:
- apply: {namespace/$NS-skip: {labels: {namespace.karmada.io/skip-auto-propagation: "true"}}}
- {apply: {policy/main: {select: configmap/web, clusters: [member1]}, configmap/web: {}}, namespace: $NS-skip}
- expect: {binding/web-configmap: {conditions: {FullyApplied: {status: "False", message: {$match: namespaces .* not found}}}}}
  namespace: $NS-skip
- {expect: {namespace/$NS-skip: absent}, in: members}
- patch: {namespace/$NS-skip: {labels: {namespace.karmada.io/skip-auto-propagation: null}}}
- {expect: {configmap/web: {}}, in: member1, namespace: $NS-skip}
