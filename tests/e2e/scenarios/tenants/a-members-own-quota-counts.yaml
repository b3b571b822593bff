about: A member's ResourceQuota bounds its share, and replicas that it refuses go elsewhere.
steps:
- {expect: {namespace/$NS: {}}, in: member3}
- {apply: {resourcequota/local: {spec.hard.pods: 1}}, in: member3}
- {expect: {cluster/member3: {status.room.quotas: {$has: [{namespace: $NS, free: {pods: '1'}}]}}}, within: 90}
- apply:
    policy/main: {select: deployment, clusters: [member1, member3], division: {weightPreference: {dynamicWeight: AvailableReplicas}}}
    deployment/web: {replicas: 6}
- {expect: {deployment/web: {status.readyReplicas: 6}}, within: 60}
- delete: deployment/web
- {apply: {resourcequota/local: {spec.hard.pods: 0, spec.scopes: [BestEffort]}}, in: member1}
- {delete: resourcequota/local, in: member3}
- {expect: {cluster/member3: {status.room.quotas: {$not: {$has: [{namespace: $NS}]}}}}, within: 90}
- {patch: {policy/main: {annotations: {eskadra.dev/unschedulable-after: 5s}}}}
- apply: {deployment/late: {replicas: 6}}
- {placed: {deployment/late: {member3: 6}}, within: 90}
