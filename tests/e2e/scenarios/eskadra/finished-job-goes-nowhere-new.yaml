about: A suspended Job says so on the hub; once it has finished, a policy edit does not run it again elsewhere.
steps:
- apply:
    policy/main: {select: [job/migrate, configmap/canary], clusters: [member1]}
    job/migrate: {spec.suspend: true}
    configmap/canary:
- expect: {job/migrate: {conditions: {Suspended: true}}}
- patch: {job/migrate: {spec.suspend: false}}
- {expect: {job/migrate: {conditions: {Complete: true}}}, within: 60}
- patch: {policy/main: {clusters: [member2]}}
- placed: {configmap/canary: [member2], job/migrate: [member1]}
