# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: federatedresourcequotas.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    categories:
    - karmada-io
    - eskadra
    kind: FederatedResourceQuota
    plural: federatedresourcequotas
    shortNames:
    - frq
    singular: federatedresourcequota
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.overall
      name: Overall
      type: string
    - jsonPath: .status.overallUsed
      name: Used
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Limits what a namespace may use across the fleet, and in each member.
        properties:
          spec:
            description: The limits.
            properties:
              overall:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: For all members together. Requests, limits and pods are enforced when workloads are scheduled.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: each key must be a resource that a ResourceQuota takes, such as cpu, requests.memory, pods or count/jobs.batch
                  rule: 'self.all(name, name.contains(''/'') ? name.matches(''^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'') : name.matches(''^(((requests|limits)[.])?(cpu|memory|ephemeral-storage)|requests[.]storage|(requests[.])?hugepages-.+|pods|services([.](nodeports|loadbalancers))?|configmaps|secrets|persistentvolumeclaims|replicationcontrollers|resourcequotas)$''))'
              staticAssignments:
                description: Each becomes a ResourceQuota in its member. Together they may not pass overall.
                items:
                  description: One member's part.
                  properties:
                    clusterName:
                      description: The member.
                      maxLength: 48
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    hard:
                      additionalProperties:
                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-int-or-string: true
                      description: Its limits.
                      maxProperties: 64
                      type: object
                  required:
                  - clusterName
                  - hard
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - clusterName
                x-kubernetes-list-type: map
            required:
            - overall
            type: object
            x-kubernetes-validations:
            - message: each resource of staticAssignments must be in overall too
              rule: '!has(self.staticAssignments) || self.staticAssignments.all(own, own.hard.all(name, name in self.overall))'
          status:
            description: What is in use.
            properties:
              aggregatedStatus:
                description: What each member with an assignment reports.
                items:
                  description: The status of one member's ResourceQuota.
                  properties:
                    clusterName:
                      description: The member.
                      type: string
                    hard:
                      additionalProperties:
                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-int-or-string: true
                      description: Its limits.
                      type: object
                    used:
                      additionalProperties:
                        pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-int-or-string: true
                      description: What is in use there.
                      type: object
                  required:
                  - clusterName
                  type: object
                type: array
              conditions:
                description: Ready is false while some limit is not in force.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the object that this describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              overall:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: The limits of the spec.
                type: object
              overallUsed:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: What is placed, or the sum of what members with an assignment report, whichever is more.
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
