about: What the hub's admission fills in is not sent, so each member gives a Pod its own priority and a claim its own class.
serial: true
steps:
- apply: {storageclass/$NS: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
- {apply: {priorityclass/$NS: {globalDefault: true}}, in: member1}
- pause: 2  # admission reads classes from a cache
- apply:
    policy/main: {select: [pod, pvc], clusters: [member1]}
    pod/one:
    pvc/plain: {spec.storageClassName: null}
    pvc/chosen:
- expect: {pod/one: {spec.priority: 0}, pvc/plain: {spec.storageClassName: $NS}}
- expect: {pod/one: {spec.priority: 10}, pvc/plain: {spec.storageClassName: null}, pvc/chosen: {spec.storageClassName: $NS}}
  in: member1
- patch: {pod/one: {labels: {edited: later}}}
- {expect: {pod/one: {labels: {edited: later}}}, in: member1}
