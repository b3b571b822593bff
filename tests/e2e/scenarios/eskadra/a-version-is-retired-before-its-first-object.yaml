about: An override that names a retired version still applies, though no binding was there to remember that version.
steps:
- {apply: {crd/widgets.$NS.example.com: {}}, in: [hub, member1]}
- apply: {override/main: {select: widget, rules: {all: {plaintext: [{path: /spec/size, operator: add, value: 7}]}}}}
- {expect: {override/main: {status.servedKinds: [$NS.example.com/v1 Widget]}}, within: 60}
- apply:
    crd/widgets.$NS.example.com:
      spec.versions:
      - &version {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      - {<<: *version, name: v1, served: false, storage: false}
  in: [hub, member1]
- apply: {override/probe: {select: newwidget, rules: {all: {labelsOverrider: [{operator: add, value: {seen: "yes"}}]}}}}
- {expect: {override/probe: {conditions: {Ready: true}}}, within: 60}
- apply: {policy/main: {select: newwidget, clusters: [member1]}, newwidget/one: {spec.size: 1}}
- {expect: {newwidget/one: {spec.size: 7}}, in: member1, within: 90}
- expect: {override/main: {conditions: {Ready: true}}}
