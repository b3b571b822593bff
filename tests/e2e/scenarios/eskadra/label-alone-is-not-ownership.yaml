about: An object that carries our label, or names another hub, is neither changed nor deleted.
steps:
- apply: {configmap/web: {data.colour: local, labels: {karmada.io/managed: "true"}, annotations: {eskadra.dev/hub-id: another}}}
  in: member1
- apply:
    policy/main: {select: configmap/web, clusters: [member1]}
    configmap/web:
- expect: {binding/web-configmap: {conditions: {FullyApplied: {status: "False", message: {$match: not managed by this hub}}}}}
- delete: configmap/web
- expect: {binding/web-configmap: absent}
- {expect: {configmap/web: {data.colour: local}}, in: member1, holds: 3}
