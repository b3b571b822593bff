about: Bad bounds and quantities are refused; a bad schedule, a missing target or a missing metrics API is a condition, and nothing is scaled.
steps:
- apply: {quota/exact: {spec: {overall: {cpu: 300m, pods: 9}, staticAssignments: [{clusterName: member1, hard: {cpu: 100m}}, {clusterName: member9, hard: {cpu: 200m}}]}}}
- refuse:
    federatedhpa/crossed: {spec.minReplicas: 9}
    federatedhpa/zero: {spec.minReplicas: 0}
    federatedhpa/empty: {spec.metrics: [{type: Pods}]}
    federatedhpa/aimless: {spec.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization}}}]}
    cronhpa/countless: {spec.rules: [{name: a, schedule: '* * * * *'}]}
    cronhpa/twice: {spec.rules: [&rule {name: a, schedule: '* * * * *', targetReplicas: 1}, *rule]}
    quota/words: {spec.overall: {cpu: lots}}
    quota/negative: {spec.overall: {cpu: -1}}
    quota/misspelt: {spec.overall: {cpus: 1}}
- apply:
    federatedhpa/web:
    cronhpa/web: {spec.rules: [{name: night, schedule: '0 0 29 2 *', timeZone: Mars/Base, targetReplicas: 0}]}
    cronhpa/other: {spec.rules: [{name: night, schedule: '0 0 29 2 *', targetReplicas: 0}]}
- expect:
    quota/exact: {conditions: {Ready: {reason: UnknownCluster, message: {$match: '^member9'}}}}
    federatedhpa/web: {conditions: {AbleToScale: {reason: FailedGetScale, message: {$match: no Deployment web}}}}
    cronhpa/web: {conditions: {Ready: {reason: InvalidRule, message: {$match: 'rule night: timeZone "Mars/Base"'}}}}
    cronhpa/other: {conditions: {Ready: {reason: TargetUnusable, message: {$match: no Deployment other}}}}
- apply:
    policy/main: {select: deployment, clusters: [member2]}
    deployment/web: {replicas: 3, cpu: 10m}
- expect: {federatedhpa/web: {conditions: {ScalingActive: {reason: FailedGetResourceMetric, message: {$match: 'member2: it does not serve metrics.k8s.io'}}}}}
  within: 60
- placed: {deployment/web: {member2: 3}}
- {apply: {quota/$NS: {spec: {overall: {pods: 999}, staticAssignments: [{clusterName: member2, hard: {pods: 999}}]}}}, namespace: kube-public}
- {expect: {quota/$NS: {conditions: {Ready: {reason: NamespaceSkipped}}, status.aggregatedStatus: null}}, namespace: kube-public, holds: 2}
