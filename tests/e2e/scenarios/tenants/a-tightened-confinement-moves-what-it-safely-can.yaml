about: What runs outside a new confinement moves if it has somewhere to go. The rest stays with its guards, is listed, and gets no edit and no more replicas.
steps:
- apply:
    policy/free: {select: deployment/free, weights: {member1: 1, member3: 1}}
    policy/tied: {select: deployment/tied, clusters: [member3]}
    policy/guards: {select: resourcequota}
    resourcequota/guard: {spec.hard.pods: 99}
    deployment/free: {replicas: 4}
    deployment/tied: {replicas: 2}
- placed: {deployment/free: {member1: 2, member3: 2}, deployment/tied: {member3: 2}, resourcequota/guard: {count: 3}}
- apply: {confinement/$NS: {spec.namespaces: [$NS], spec.clusterAffinity.exclude: [member3]}}
- {placed: {deployment/free: {member1: 4}}, within: 60}
- expect: {confinement/$NS: {status.warnings: [{reason: RunsOutside, message: {$match: ' in member3'}}]}}
- patch: {deployment/tied: {replicas: 9, image: 'app:2'}}
- patch: {deployment/free: {image: 'app:2'}}
- {expect: {deployment/free: {image: 'app:2'}}, in: member1}
- {expect: {deployment/tied: {replicas: 2, image: 'registry.example/shop/app:1'}, resourcequota/guard: {}, namespace/$NS: {}}, in: member3, holds: 3}
- patch: {deployment/tied: {replicas: 1}, resourcequota/guard: {spec.hard.pods: 50}}
- {expect: {deployment/tied: {replicas: 1}, resourcequota/guard: {spec.hard.pods: '50'}}, in: member3}
- delete: deployment/tied
- {placed: {deployment/tied: [], resourcequota/guard: [member1, member2]}, within: 60}
- expect: {confinement/$NS: {status.warnings: null}}
