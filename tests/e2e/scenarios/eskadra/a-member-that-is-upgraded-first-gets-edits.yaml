about: A member whose CRD has moved on to a version that the hub does not know yet goes on getting edits, and the deletion.
steps:
- {apply: {crd/widgets.$NS.example.com: {}}, in: [hub, member1, member3]}
- apply:
    policy/main: {select: widget/one, clusters: [member1, member3]}
    widget/one: {replicas: 1}
- {placed: {widget/one: [member1, member3]}, within: 90}
- apply:
    crd/widgets.$NS.example.com:
      spec.versions:
      - &version {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      - {<<: *version, name: v1, served: false, storage: false}
  in: [member1, member3]
- patch: {widget/one: {replicas: 2}}
- {expect: {newwidget/one: {replicas: 2}}, in: [member1, member3], within: 90}
- expect: {binding/one-widget: {conditions: {FullyApplied: true}}}
- delete: widget/one
- {expect: {newwidget/one: absent}, in: [member1, member3]}
