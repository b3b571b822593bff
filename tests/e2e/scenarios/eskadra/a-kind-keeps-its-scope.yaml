about: A namespaced template makes no copy in a member where its kind is cluster-scoped.
steps:
- apply: crd/widgets.$NS.example.com
- {apply: {crd/widgets.$NS.example.com: {spec.scope: Cluster}}, in: member1}
- apply: {policy/main: {select: widget, clusters: [member1]}, widget/one: {}}
- {expect: {binding/one-widget: {conditions: {FullyApplied: {message: {$match: cluster-scoped in the member}}}}}, within: 90}
- {expect: {widget/one: absent}, in: member1}
