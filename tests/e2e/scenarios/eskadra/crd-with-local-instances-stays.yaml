about: A CRD leaves the members with its template, except where the member has instances of its own.
steps:
- apply:
    clusterpolicy/$NS: {select: crd/widgets.$NS.example.com, clusters: [member1, member2]}
    crd/widgets.$NS.example.com:
- {expect: {crd/widgets.$NS.example.com: {}}, in: [member1, member2]}
- {apply: {widget/local: {}}, in: member1}
- delete: crd/widgets.$NS.example.com
- {expect: {crd/widgets.$NS.example.com: absent}, in: member2}
- {expect: {crd/widgets.$NS.example.com: {labels: {karmada.io/managed: null}}, widget/local: {}}, in: member1}
