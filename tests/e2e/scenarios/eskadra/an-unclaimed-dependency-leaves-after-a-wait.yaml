about: A copy that was there for a workload goes in the end, though its template is unclaimed and it had to wait.
steps:
- apply:
    configmap/settings:
    override/fault: {select: configmap/settings, rules: {member2: {plaintext: [{path: /data/not a key, operator: add, value: x}]}}}
    policy/own: {select: configmap/settings, clusters: [member2]}
    policy/main: {select: deployment/web, clusters: [member1], spec.propagateDeps: true}
    deployment/web: {container.envFrom: [{configMapRef: {name: settings}}]}
- expect: {deployment/web: {status.readyReplicas: 2}, binding/settings-configmap: {spec.clusters: [{name: member2}]}}
- delete: policy/own
- expect: {configmap/settings: {annotations: null}}
- delete: deployment/web
- {expect: {binding/settings-configmap: {spec.requiredBy: null}}, within: 60}
- {expect: {configmap/settings: {}}, in: member1, holds: 2}
- delete: override/fault
- {expect: {configmap/settings: absent}, in: member1}
- {expect: {configmap/settings: {}}, in: member2}
- expect: {binding/settings-configmap: {conditions: {FullyApplied: {reason: Unclaimed}}}}
