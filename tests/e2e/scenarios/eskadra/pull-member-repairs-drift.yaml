about: The pull agent restores an edited or deleted copy, and leaves alone what the member adds.
steps:
- apply:
    policy/main: {select: configmap/web, clusters: [member3]}
    configmap/web:
- {expect: {configmap/web: {uid: {$save: UID}}}, in: member3}
- {patch: {configmap/web: {data: {colour: green, extra: local}, labels: {karmada.io/managed: null}}}, in: member3}
- {expect: {configmap/web: {uid: $UID, data: {colour: red, extra: local}, labels: {karmada.io/managed: "true"}}}, in: member3}
- {delete: configmap/web, in: member3}
- {expect: {configmap/web: {uid: {$not: $UID}}}, in: member3}
