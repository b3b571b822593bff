about: A namespace's deletion may take the bindings before their templates. The pods still go first, and the claim in use goes too.
steps:
- {apply: {pv/$NS: {}}, in: member1}
- apply:
    policy/main: {select: [statefulset, role], clusters: [member1], spec.propagateDeps: true}
    role/db:
    pvc/data:
    statefulset/db: {replicas: 1, pod.volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
- {expect: {pvc/data: {status.phase: Bound}, statefulset/db: {status.readyReplicas: 1}}, within: 60}
- {patch: {pod/db-0: {metadata.finalizers: [example.com/slow]}}, in: member1}
- delete: namespace/$NS
- {expect: {pod/db-0: &going {metadata.deletionTimestamp: {$not: null}}, pvc/data: *going}, in: member1, within: 90}
- {expect: {role/db: {}}, in: member1, within: 0, holds: 10}
- {patch: {pod/db-0: {metadata.finalizers: null}}, in: member1}
- {expect: {role/db: absent, statefulset/db: absent, pvc/data: absent}, in: member1, within: 60}
