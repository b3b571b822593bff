about: With no interpreter, a custom resource has its one copy's status, or the worst conditions of several, at its own generation.
steps:
- {apply: {crd/widgets.$NS.example.com: {}}, in: [hub, member1, member3]}
- apply: {widget/one: {}}
- patch: {widget/one: {spec.size: 3}}
- apply: {policy/main: {select: widget, clusters: [member1]}}
- {placed: {widget/one: [member1]}, within: 90}
- {patch: {widget/one: {status: {observedGeneration: 1, url: a, conditions: [{type: Ready, status: "True"}]}}}, sub: status, in: member1}
- expect: {widget/one: {metadata.generation: 2, status: {observedGeneration: 2, url: a}, conditions: {Ready: true}}}
- patch: {policy/main: {clusters: [member1, member3]}}
- {expect: {widget/one: {status.observedGeneration: 1, conditions: {Ready: {status: Unknown, message: waiting for member3}}}}, within: 90}
- {expect: {widget/one: {}}, in: member3}
- {patch: {widget/one: {status: {observedGeneration: 1, url: b, conditions: [{type: Ready, status: "False", message: no disk}]}}}, sub: status, in: member3}
- expect: {widget/one: {status: {observedGeneration: 2, url: null}, conditions: {Ready: {status: "False", message: "member3: no disk"}}}}
- patch: {widget/one: {spec.size: 4}}
- {expect: {widget/one: {spec.size: 4}}, in: member3}
- {expect: {widget/one: {metadata.generation: 3, status.observedGeneration: 2}}, holds: 2}
# A schema may require a field in which the members differ.
- patch:
    crd/widgets.$NS.example.com:
      spec.versions.0.schema.openAPIV3Schema.properties: {status: {type: object, required: [url], x-kubernetes-preserve-unknown-fields: true, properties: {url: {type: string}}}}
- pause: 3
- apply: {widget/two: {}}
- placed: {widget/two: [member1, member3]}
- {patch: {widget/two: {status: {url: a, conditions: [{type: Ready, status: "True"}]}}}, sub: status, in: member1}
- {patch: {widget/two: {status: {url: b, conditions: [{type: Ready, status: "False"}]}}}, sub: status, in: member3}
- expect: {widget/two: {status.url: b, conditions: {Ready: false}}}
