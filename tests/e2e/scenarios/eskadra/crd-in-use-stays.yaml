about: A CRD that loses its place stays while the hub places instances there, and is taken up again when it returns.
steps:
- apply:
    clusterpolicy/$NS: {select: crd/widgets.$NS.example.com, clusters: [member1, member2]}
    crd/widgets.$NS.example.com:
    policy/main: {select: widget/one, clusters: [member1]}
    widget/one:
- {expect: {widget/one: {uid: {$save: UID}}}, in: member1}
- patch: {clusterpolicy/$NS: {clusters: [member2]}}
- expect: {clusterbinding/widgets.$NS.example.com-customresourcedefinition: {conditions: {FullyApplied: {message: {$match: still places}}}}}
- patch: {clusterpolicy/$NS: {clusters: [member1, member2]}}
- expect: {clusterbinding/widgets.$NS.example.com-customresourcedefinition: {conditions: {FullyApplied: true}}}
  within: 90
- {expect: {widget/one: {uid: $UID}}, in: member1}
