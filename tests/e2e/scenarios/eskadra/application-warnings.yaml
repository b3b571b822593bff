about: A policy warns of what it skips, of a budget that blocks drains and of a CronJob that runs everywhere.
steps:
- {apply: {role/$NS: {}}, namespace: kube-system}
- apply:
    clusterpolicy/$NS: {select: role/$NS, clusters: [member1]}
    policy/main: {select: [deployment/web, pdb/web, cronjob/report], weights: {member1: 2, member2: 1}}
    deployment/web: {replicas: 3}
    pdb/web: {spec.minAvailable: 2}
    cronjob/report:
- expect:
    clusterpolicy/$NS: {status.warnings: [{reason: Skipped, message: {$match: include-namespaces.*kube-system/$NS}}]}
    policy/main:
      status.warnings:
      - {reason: BudgetBlocksDrains, message: {$match: ': PodDisruptionBudget[^,]* in member2$'}}
      - {reason: CronJobNotDivided}
  within: 60
- patch: {clusterpolicy/$NS: {annotations: {eskadra.dev/include-namespaces: kube-system}}}
- {placed: {role/$NS: [member1]}, namespace: kube-system}
- expect: {clusterpolicy/$NS: {status: {matched: 1, warnings: null}}}
