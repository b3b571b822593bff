about: A quota counts a member's autoscaler at its maximum, a DaemonSet on each node, and limits beside requests.
steps:
- apply: {quota/team: {spec.overall: {pods: 7, limits.cpu: 2}}}
- expect: {quota/team: {conditions: {Ready: true}}}
- apply:
    policy/main: {select: [deployment, daemonset, hpa], clusters: [member1]}
    deployment/web: {replicas: 1, container.resources: {requests: {cpu: 10m}, limits: {cpu: 100m}}}
- expect: {quota/team: {status.overallUsed: {pods: '1', limits.cpu: 100m}}}
- apply: {hpa/web: {spec.maxReplicas: 8}}
- expect: {binding/web-horizontalpodautoscaler: &refused {conditions: {Scheduled: {reason: QuotaExceeded}}}}
- placed: {hpa/web: []}
- patch: {hpa/web: {spec.maxReplicas: 6}}
- placed: {hpa/web: [member1]}
- expect: {quota/team: {status.overallUsed: {pods: '6', limits.cpu: 600m}}}
- apply: {daemonset/logs: {container.resources.limits.cpu: 10m}}
- expect: {binding/logs-daemonset: *refused}
- patch: {hpa/web: {spec.maxReplicas: 5}}
- placed: {daemonset/logs: [member1]}
- expect: {quota/team: {status.overallUsed.pods: '7'}}
- patch: {deployment/web: {container.resources.limits.cpu: 1}}
- expect: {binding/web-deployment: *refused}
- {expect: {deployment/web: {container.resources.limits.cpu: 100m}}, in: member1}
