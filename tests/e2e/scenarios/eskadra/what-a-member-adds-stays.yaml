about: A member's restart, its sidecar and what it fills in on a Pod outlast an update. A dependency's binding has no clusters of its own.
steps:
- apply:
    policy/main: {select: [deployment, pod], clusters: [member1], spec.propagateDeps: true}
    configmap/settings:
    deployment/web: {container.envFrom: &settings [{configMapRef: {name: settings}}]}
    pod/one:
- expect: {binding/settings-configmap: {spec.clusters: null, spec.requiredBy: [{name: web-deployment}]}}
- {expect: {deployment/web: {status.readyReplicas: 2}, pod/one: {spec.nodeName: {$match: ., $save: NODE}, uid: {$save: UID}}}, in: member1}
- patch:
    deployment/web:
      spec.template.metadata.annotations: &restart {kubectl.kubernetes.io/restartedAt: '2026-01-01T00:00:00Z'}
      pod.initContainers: &sidecar [{name: proxy, image: 'proxy:1'}]
  in: member1
- patch: {deployment/web: {image: 'app:2'}, pod/one: {spec.containers.0.image: 'app:2'}}
- expect:
    deployment/web: {image: 'app:2', spec.template.metadata.annotations: *restart, pod.initContainers: *sidecar}
    pod/one: {spec.containers.0.image: 'app:2', spec.nodeName: $NODE, uid: $UID}
  in: member1
