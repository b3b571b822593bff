about: A server-side apply refuses one port under two names. The copy has both, is edited and repaired, and rolls out once for each edit.
steps:
- apply:
    policy/main: {select: [deployment, job], clusters: [member1, member3]}
    override/main:
      select: [deployment, job]
      rules:
        all:
          plaintext:
          - {path: /spec/template/spec/containers/0/ports, operator: add, value: &ports [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}]}
- expect: {override/main: {conditions: {Ready: true}}}
- apply: {job/once: {}, deployment/web: {container.args: [old]}}
- expect: {deployment/web: {container.ports: *ports, metadata.generation: {$min: 1}, status.readyReplicas: 2}, job/once: {container.ports: *ports}}
  in: &both [member1, member3]
- {patch: {deployment/web: {annotations: {example.com/own: kept}}}, in: *both}
- patch: {deployment/web: {container.args: null}, job/once: {labels: {edited: "yes"}}}
- expect:
    deployment/web: {container.ports: *ports, container.args: null, annotations: {example.com/own: kept, deployment.kubernetes.io/revision: "2"}}
    job/once: {labels: {edited: "yes"}}
  in: *both
  holds: 2
- {patch: {deployment/web: {image: other}}, in: *both}
- {expect: {deployment/web: {container.ports: *ports, image: "registry.example/shop/app:1"}}, in: *both}
- delete: override/main
- {expect: {deployment/web: {container.ports: null}}, in: *both}
- delete: [deployment/web, job/once]
- {expect: {deployment/web: absent, job/once: absent}, in: *both}
