about: The copies of a CRD's objects go with it, though no watch could show their deletion.
steps:
- {apply: {crd/widgets.$NS.example.com: {}}, in: [hub, member1]}
- apply:
    policy/main: {select: widget/one, clusters: [member1]}
    widget/one:
- {expect: {widget/one: {}}, in: member1, within: 90}
- patch: {crd/widgets.$NS.example.com: {spec.versions.0.served: false}}
- {expect: {binding/one-widget: {conditions: {FullyApplied: {reason: Unreadable}}}}, within: 90}
- {expect: {widget/one: {}}, in: member1, holds: 3}
- delete: crd/widgets.$NS.example.com
- {expect: {widget/one: absent}, in: member1, within: 90}
- expect: {binding/one-widget: absent}
