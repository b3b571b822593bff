about: Nothing that can be written in one namespace reaches another, a cluster-scoped object or a member's credentials.
steps:
- apply: {namespace/$NS-other: {}, clusterrole/$NS: {}}
- {apply: {secret/key: {}, deployment/victim: {replicas: 1}}, namespace: $NS-other}
- refuse:
    policy/theirs: {select: &theirs {apiVersion: v1, kind: Secret, namespace: $NS-other}}
    policy/credentials: {select: {apiVersion: v1, kind: Secret, namespace: karmada-cluster}}
    override/theirs: {select: *theirs}
    rollout/theirs: {select: *theirs, spec.stages: [{name: all}]}
    binding/theirs: {spec.resource: {<<: *theirs, name: key}, spec.clusters: [{name: member1}]}
    binding/global: {spec.resource: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: $NS}, spec.clusters: [{name: member1}]}
- apply:
    policy/main: {select: [deployment, secret, configmap, clusterrole, namespace, rolebinding], spec.propagateDeps: true, spec.conflictResolution: Overwrite}
    binding/posing: {spec.resource: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, namespace: $NS, name: $NS}, spec.clusters: [{name: member1}]}
    work/own: {spec.workload.manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS-other, name: planted}}]}
    federatedhpa/victim: {spec.minReplicas: 5}
    override/moves: {select: configmap/moved, rules: {all: {plaintext: [{path: /metadata/namespace, operator: replace, value: $NS-other}]}}}
    override/turns: {select: configmap/turned, rules: {all: {plaintext: [{path: /kind, operator: replace, value: Namespace}]}}}
    override/rises: {select: rolebinding, rules: {all: {plaintext: [{path: /roleRef/name, operator: replace, value: cluster-admin}]}}}
    rolebinding/readers:
    configmap/moved:
    configmap/turned:
    deployment/web:
      annotations: {eskadra.dev/template: /Secret/$NS-other/key}
      container.envFrom: [{secretRef: {name: key, optional: true}}, {secretRef: {name: member1, optional: true}}]
- expect:
    binding/moved-configmap: &refused {conditions: {FullyApplied: {status: 'False', reason: FullyAppliedFailed}}}
    binding/turned-configmap: *refused
    binding/readers-rolebinding: {conditions: {FullyApplied: {message: {$match: only a ClusterOverridePolicy}}}}
    federatedhpa/victim: {conditions: {AbleToScale: false}}
    deployment/web: {status.readyReplicas: 6}
  within: 60
- {expect: {secret/key: absent, secret/member1: absent, clusterrole/$NS: absent, namespace/turned: absent, rolebinding/readers: absent}, in: members}
- {expect: {secret/key: absent, deployment/victim: absent, configmap/moved: absent, configmap/planted: absent}, in: members, namespace: $NS-other}
- {expect: {deployment/victim: {replicas: 1, labels: null}, secret/key: {labels: null}}, namespace: $NS-other}
