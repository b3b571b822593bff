# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceregistries.search.karmada.io
spec:
  group: search.karmada.io
  names:
    categories:
    - karmada-io
    - eskadra
    kind: ResourceRegistry
    plural: resourceregistries
    shortNames:
    - rr
    singular: resourceregistry
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.matched
      name: Matched
      type: integer
    - jsonPath: .status.warningReasons
      name: Warnings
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
        description: Says what a search may find in which members.
        properties:
          spec:
            description: Which kinds may be searched, and where. Several registries add up.
            properties:
              backendStore:
                description: Karmada's outside index. Eskadra asks the members instead, and writes to none.
                properties:
                  openSearch:
                    description: An OpenSearch cluster.
                    properties:
                      addresses:
                        description: Its URLs.
                        items:
                          type: string
                        type: array
                      secretRef:
                        description: The Secret with its username and password.
                        properties:
                          name:
                            description: Its name.
                            type: string
                          namespace:
                            description: Its namespace.
                            type: string
                        required:
                        - namespace
                        - name
                        type: object
                    required:
                    - addresses
                    type: object
                type: object
              resourceSelectors:
                description: The kinds.
                items:
                  description: One kind.
                  properties:
                    apiVersion:
                      description: Its group and version, such as apps/v1.
                      type: string
                    kind:
                      description: The kind, such as Deployment.
                      type: string
                    namespace:
                      description: Only this namespace; all if empty.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 256
                type: array
              targetCluster:
                description: The members.
                properties:
                  clusterNames:
                    description: Only these clusters.
                    items:
                      type: string
                    type: array
                  exclude:
                    description: Never these clusters.
                    items:
                      type: string
                    type: array
                  fieldSelector:
                    description: Only clusters of some providers, regions or zones.
                    properties:
                      matchExpressions:
                        description: Tests that must all hold.
                        items:
                          description: A test of a cluster's provider, region or zones.
                          properties:
                            key:
                              description: The field to test. A cluster is in a zone if any of its zones is listed.
                              enum:
                              - provider
                              - region
                              - zone
                              type: string
                            operator:
                              description: How to test it. NotIn holds when the field is unset.
                              enum:
                              - In
                              - NotIn
                              type: string
                            values:
                              description: The values to look for.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                    type: object
                  labelSelector:
                    description: Only clusters with these labels.
                    properties:
                      matchExpressions:
                        description: Further tests of labels.
                        items:
                          description: A test of one label.
                          properties:
                            key:
                              description: The label to test.
                              pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: How to test it. NotIn and DoesNotExist hold when the label is missing.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        maxItems: 64
                        type: array
                      matchLabels:
                        additionalProperties:
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                        description: Labels that must be present with these values.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: each key must be a valid label key, such as example.com/tier
                          rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
            required:
            - targetCluster
            - resourceSelectors
            type: object
          status:
            description: What Eskadra makes of the policy.
            properties:
              conditions:
                description: Ready is false when the policy asks for something that is not honoured.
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
              matched:
                description: How many objects it selects. An override policy counts only those that are propagated, a taint policy clusters.
                format: int64
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              servedKinds:
                description: The kinds in its selectors, such as "example.com/v1 Widget", that the hub has served at that version. They go on matching if it is retired.
                items:
                  type: string
                type: array
              warningReasons:
                description: The reasons of the warnings on one line, for kubectl get.
                type: string
              warnings:
                description: What may not be as its author meant.
                items:
                  description: Something that is allowed, but may be a mistake.
                  properties:
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      type: string
                  required:
                  - reason
                  - message
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
