about: Fields that a member has swapped for their exclusive twins are put back in place, and what it has merely added stays.
steps:
- apply:
    policy/main: {select: [deployment/web, service/web], clusters: [member3]}
    service/web: {spec.type: NodePort}
    deployment/web:
      spec.strategy: {type: Recreate}
      container.env: [{name: MODE, value: live}]
      container.livenessProbe: {httpGet: {port: 80}}
      pod.volumes: [{name: scratch, emptyDir: {}}]
- {expect: {deployment/web: {uid: {$save: UID}}, service/web: {spec.clusterIP: {$save: IP}, spec.ports.0.nodePort: {$save: PORT}}}, in: member3}
- patch:
    service/web: {spec.ports: [{name: http, port: 8080}, {name: metrics, port: 9090}]}
    deployment/web:
      spec.strategy.type: RollingUpdate
      spec.minReadySeconds: 1
      container.env: [{name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: THEIRS, value: kept}]
      container.livenessProbe.httpGet: null
      container.livenessProbe.tcpSocket: {port: 80}
      pod.volumes: [{name: scratch, hostPath: {path: /tmp}}]
  in: member3
- expect:
    service/web: {spec.clusterIP: $IP, spec.ports: {$set: [{name: http, port: 80, nodePort: $PORT}, {name: metrics, port: 9090}]}}
    deployment/web:
      uid: $UID
      spec.strategy: {type: Recreate, rollingUpdate: null}
      spec.minReadySeconds: 1
      container.env: [{name: MODE, value: live, valueFrom: null}, {name: THEIRS, value: kept}]
      container.livenessProbe: {httpGet: {port: 80}, tcpSocket: null}
      pod.volumes: [{name: scratch, hostPath: null}]
  in: member3
- patch: {policy/main: {annotations: {eskadra.dev/drift: Report}}}
- {expect: {binding/web-service: {annotations: {eskadra.dev/drift: Report}}}, holds: 2}
- {patch: {service/web: {spec.ports: [{name: http, port: 8081}]}}, in: member3}
- expect: {binding/web-service: {conditions: {FullyApplied: true, InSync: {message: {$match: 'port=80,.* was removed'}}}}}
- patch: {service/web: {labels: {edited: later}}}
- {expect: {service/web: {labels: {edited: later}, spec.ports: [{port: 8081}]}}, in: member3}
