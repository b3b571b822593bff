about: What was sent with a workload stays until its last pod has gone, in whichever order their templates are deleted.
steps:
- apply:
    policy/main: {select: [statefulset, service, role], clusters: [member1, member3], spec.propagateDeps: true}
    configmap/db:
    role/db:
    service/db:
    statefulset/db: {replicas: 1, container.envFrom: [{configMapRef: {name: db}}]}
- {expect: {statefulset/db: {status.readyReplicas: 1}, service/db: {}, role/db: {}}, in: &both [member1, member3], within: 60}
- {patch: {pod/db-0: {metadata.finalizers: [example.com/slow]}}, in: *both}
- delete: [service/db, statefulset/db, role/db, configmap/db]
- {expect: {pod/db-0: {metadata.deletionTimestamp: {$not: null}}}, in: *both}
- {expect: &others {service/db: {}, role/db: {}, configmap/db: {}}, in: *both, within: 0, holds: 8}
- {patch: {pod/db-0: {metadata.finalizers: null}}, in: member1}
- {expect: {statefulset/db: absent, service/db: absent, role/db: absent, configmap/db: absent}, in: member1}
# A new installation does not wait for the old pod.
- {expect: {statefulset/db: {uid: {$save: SET}}, service/db: {uid: {$save: SERVICE}}}, in: member3}
- apply: {service/db: {spec.clusterIP: None}, statefulset/db: {replicas: 1}}
- {expect: {statefulset/db: {uid: {$not: $SET}}, service/db: {uid: {$not: $SERVICE}, spec.clusterIP: None}}, in: member3}
- {patch: {pod/db-0: {metadata.finalizers: null}}, in: member3}
- {expect: {statefulset/db: {status.readyReplicas: 1}, role/db: absent, configmap/db: absent}, in: member3, within: 60}
# One that is deleted alone goes from under the pods.
- delete: service/db
- {expect: {service/db: absent, statefulset/db: {status.readyReplicas: 1}}, in: *both}
