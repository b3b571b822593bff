about: If the hub cannot read a kind because its conversion webhook does not run there, the policy says that, and not that nothing matches.
steps:
- apply:
    crd/widgets.$NS.example.com:
      spec.conversion:
        strategy: Webhook
        webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: converter}}}
      spec.versions:
      - &version {name: v1, served: true, storage: true,
                  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
      - {<<: *version, name: v2, storage: false}
    widget/one:
    policy/main: {select: widget/one, clusters: [member1]}
- expect:
    policy/main:
      status: {$in: [{conditions: &cause {$has: [{message: {$match: conversion}}]}}, {warnings: *cause}]}
  within: 75
