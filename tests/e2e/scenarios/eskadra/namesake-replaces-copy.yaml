about: A template that is deleted and made again at once replaces its copies, so an immutable field can change.
steps:
- apply:
    policy/main: {select: configmap/web, clusters: [member1]}
    configmap/web: {immutable: true}
- {expect: {configmap/web: {uid: {$save: UID}}}, in: member1}
- delete: configmap/web
- apply: {configmap/web: {immutable: true, data.colour: blue}}
- {expect: {configmap/web: {uid: {$not: $UID}, data.colour: blue}}, in: member1}
