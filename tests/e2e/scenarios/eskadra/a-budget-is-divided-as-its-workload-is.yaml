about: An absolute minAvailable is for the fleet if its workload is Divided, and follows the shares. So does a partition.
steps:
- apply:
    policy/main: {select: [deployment/web, pdb/web, statefulset/db], weights: {member1: 2, member3: 1}}
    deployment/web: {replicas: 6}
    pdb/web: {spec.minAvailable: 3}
    statefulset/db: {replicas: 6, spec.updateStrategy.rollingUpdate.partition: 3}
- {expect: {pdb/web: {spec.minAvailable: 2}, statefulset/db: {spec.updateStrategy.rollingUpdate.partition: 2}}, in: member1}
- {expect: {pdb/web: {spec.minAvailable: 1}, statefulset/db: {spec.updateStrategy.rollingUpdate.partition: 1}}, in: member3}
- delete: statefulset/db
- apply:
    deployment/canary: {replicas: 0, spec.template.metadata.labels: {app: web, track: canary}, spec.selector.matchLabels: {app: web, track: canary}}
    policy/main: {select: [deployment, pdb/web], weights: {member1: 1, member3: 2}}
- {expect: {pdb/web: {spec.minAvailable: 1}}, in: member1}
- {expect: {pdb/web: {spec.minAvailable: 2}}, in: member3}
- patch: {pdb/web: {spec.minAvailable: 50%}}
- {expect: {pdb/web: {spec.minAvailable: 50%}}, in: member1}
- patch: {pdb/web: {spec.minAvailable: 3}}
- {expect: {pdb/web: {spec.minAvailable: 1}}, in: member1}
- delete: [deployment/canary, deployment/web]
- {expect: {pdb/web: {spec.minAvailable: 3}}, in: member1}
