about: When the hub retires the version that a policy, an override and a script name, all go on, and each member gets a version that it serves.
steps:
- {apply: {crd/widgets.$NS.example.com: {}}, in: [hub, member1, member3]}
- apply:
    interpreter/$NS:
      lua.replicaResource.luaScript: function GetReplicas(w) return w.spec.replicas end
      lua.replicaRevision.luaScript: function ReviseReplica(w, n) w.spec.replicas = n return w end
    override/main: {select: widget, rules: {all: {plaintext: [{path: /spec/size, operator: replace, value: 7}]}}}
    policy/main: {select: widget/one, weights: {member1: 1, member3: 1}}
    widget/one: {replicas: 4}
- {placed: {widget/one: {member1: 2, member3: 2}}, within: 90}
- {expect: {widget/one: {uid: {$save: UID}, spec.size: 7}}, in: member3}
- apply:
    crd/widgets.$NS.example.com:
      spec.versions:
      - &version {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      - {<<: *version, name: v1, served: false, storage: false}
  in: [hub, member3]
- patch: {newwidget/one: {replicas: 6}}
- {expect: {newwidget/one: {uid: $UID, replicas: 3, spec.size: 7}}, in: member3, within: 90}
- {expect: {widget/one: {replicas: 3, spec.size: 7}}, in: member1}
- expect:
    policy/main: &ready {conditions: {Ready: true}}
    interpreter/$NS: *ready
    binding/one-widget: {conditions: {FullyApplied: true}}
- {patch: {crd/widgets.$NS.example.com: {spec.versions.0.served: false}}}
- {expect: {binding/one-widget: {conditions: {FullyApplied: {reason: Unreadable, message: {$match: does not serve}}}}}, within: 90}
- {patch: {crd/widgets.$NS.example.com: {spec.versions.0.served: true}}}
- {expect: {binding/one-widget: {conditions: {FullyApplied: true}}}, within: 90}
- delete: crd/widgets.$NS.example.com
- {expect: {newwidget/one: absent}, in: member3, within: 90}
