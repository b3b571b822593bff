about: The order of an uninstall holds without the policy. A custom resource with a finalizer goes while its operator still runs.
steps:
- {apply: {crd/widgets.$NS.example.com: {}}, in: [hub, member1]}
- apply: {policy/main: {select: [statefulset, role, widget], clusters: [member1]}, role/db: {}, widget/one: {}, statefulset/db: {replicas: 1}}
- {expect: {statefulset/db: {status.readyReplicas: 1}, role/db: {}, widget/one: {annotations: {work.karmada.io/name: {$save: WORK}}}}, in: member1, within: 90}
- {patch: {pod/db-0: &slow {metadata.finalizers: [example.com/slow]}, widget/one: *slow}, in: member1}
- {expect: {work/$WORK: {status.manifestStatuses: [{hasFinalizer: true}]}}, namespace: karmada-es-member1}
- delete: policy/main
- expect: {binding/db-role: &alone {conditions: {FullyApplied: {reason: Unclaimed}}}, binding/db-statefulset: *alone}
- delete: [widget/one, role/db, statefulset/db]
- {expect: {widget/one: &going {metadata.deletionTimestamp: {$not: null}}, pod/db-0: *going}, in: member1}
- {expect: {role/db: {}}, in: member1, within: 0, holds: 7}
- {patch: {pod/db-0: &free {metadata.finalizers: null}, widget/one: *free}, in: member1}
- {expect: {role/db: absent, statefulset/db: absent, widget/one: absent}, in: member1}
