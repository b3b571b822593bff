about: A workload that cannot finish leaving one member does not keep a ConfigMap that is made again from another.
steps:
- apply:
    policy/main: {select: statefulset, clusters: [member1, member2], spec.propagateDeps: true}
    configmap/settings:
    statefulset/db: {container.envFrom: [{configMapRef: {name: settings}}]}
- {expect: {statefulset/db: {status.readyReplicas: 4}}, within: 60}
- {expect: {configmap/settings: {}}, in: [member1, member2]}
- {patch: {statefulset/db: {metadata.finalizers: [example.com/slow]}}, in: member1}
- delete: [statefulset/db, policy/main]
- {expect: {configmap/settings: absent}, in: member2}
- pause: 32  # until the hub stops watching StatefulSets, if nothing else selects them
- expect: {binding/settings-configmap: {}}
- delete: configmap/settings
- expect: {binding/settings-configmap: absent}
- apply: {configmap/settings: {data.colour: blue}, policy/main: {select: configmap/settings, clusters: [member2]}}
- {expect: {configmap/settings: {data.colour: blue}}, in: member2}
- {patch: {statefulset/db: {metadata.finalizers: null}}, in: member1}
- {expect: {configmap/settings: absent}, in: member1, within: 60}
