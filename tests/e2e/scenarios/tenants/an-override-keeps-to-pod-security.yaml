about: A team's override cannot make a pod that its namespace's level forbids. An administrator's can, and the member decides.
steps:
- patch: {namespace/$NS: {labels: {pod-security.kubernetes.io/enforce: baseline}}}
- {expect: {namespace/$NS: {labels: {pod-security.kubernetes.io/enforce: baseline}}}, in: member1}
- apply: {policy/main: {select: deployment/web, clusters: [member1]}, deployment/web: {}}
- placed: {deployment/web: [member1]}
- apply: {override/host: {select: deployment/web, rules: &host {all: {plaintext: [{path: /spec/template/spec/hostPID, operator: add, value: true}]}}}}
- expect: {binding/web-deployment: {conditions: {FullyApplied: {status: 'False', message: {$match: 'host would set hostPID.*baseline'}}}}}
- {expect: {deployment/web: {pod.hostPID: null}}, in: member1}
- apply: {clusteroverride/$NS: {select: {apiVersion: apps/v1, kind: Deployment, namespace: $NS}, rules: *host}}
- {expect: {deployment/web: {pod.hostPID: true}}, in: member1}
