about: preserveResourcesOnDeletion also holds for a copy whose Work could not be brought up to date.
steps:
- apply:
    policy/main: {select: configmap/web, clusters: [member1]}
    configmap/web:
- {expect: {configmap/web: {uid: {$save: UID}}}, in: member1}
- apply: {override/fault: {select: configmap/web, rules: {all: {plaintext: [{path: /no/such, operator: remove}]}}}}
- expect: {binding/web-configmap: {conditions: {FullyApplied: {reason: FullyAppliedFailed, message: {$match: "fault, rule 1: plaintext: /no/such"}}}}}
- patch: {policy/main: {spec.preserveResourcesOnDeletion: true}}
- expect: {policy/main: {status.observedGeneration: 2}}
- delete: configmap/web
- {expect: {configmap/web: {uid: $UID, labels: {karmada.io/managed: null}}}, in: member1, holds: 2}
