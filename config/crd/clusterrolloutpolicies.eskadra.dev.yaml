# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterrolloutpolicies.eskadra.dev
spec:
  group: eskadra.dev
  names:
    categories:
    - karmada-io
    - eskadra
    kind: ClusterRolloutPolicy
    plural: clusterrolloutpolicies
    shortNames:
    - crop
    singular: clusterrolloutpolicy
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
        description: Has changes of any object go to the members in stages.
        properties:
          spec:
            description: Which templates change in stages, and what each stage waits for.
            properties:
              onFailure:
                default: Pause
                description: Pause leaves a failed revision where it is. Rollback returns those clusters to the last good one.
                enum:
                - Pause
                - Rollback
                type: string
              progressDeadline:
                description: How long a cluster may be unhealthy at a new revision before the rollout fails; 10m if unset.
                pattern: ^([0-9]{1,6}[smhd]){1,4}$
                type: string
              resourceSelectors:
                description: The templates. Their overrides and dependencies are staged with them.
                items:
                  description: 'Selects templates of one kind: one by name, some by label, or all.'
                  properties:
                    apiVersion:
                      description: The kind's group and version, such as apps/v1. Any version that the hub serves will do.
                      minLength: 1
                      type: string
                    kind:
                      description: The kind, such as Deployment.
                      minLength: 1
                      type: string
                    labelSelector:
                      description: Only objects with these labels.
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
                    name:
                      description: Only the object of this name; labelSelector is then ignored.
                      type: string
                    namespace:
                      description: Only this namespace. A namespaced policy can select in its own namespace alone.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              revisionHistoryLimit:
                description: How many revisions are kept, besides those in use; 10 if unset.
                format: int32
                maximum: 20
                minimum: 1
                type: integer
              stages:
                description: The stages, in order. A cluster is in the first that selects it; clusters in none go last.
                items:
                  description: Clusters that get a change together.
                  properties:
                    approval:
                      default: Automatic
                      description: Manual waits for an approval of each revision.
                      enum:
                      - Automatic
                      - Manual
                      type: string
                    clusters:
                      description: Its clusters; if unset, all that are in no earlier stage.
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
                    maxConcurrent:
                      description: How many of its clusters change at once; all if unset.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    name:
                      description: What approvals and reports call it.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    soak:
                      description: How long they must stay healthy before the next stage starts, such as 10m.
                      pattern: ^([0-9]{1,6}[smhd]){1,4}$
                      type: string
                    windows:
                      description: When its clusters may begin to change.
                      items:
                        description: A recurring period, by the clock on the wall.
                        properties:
                          duration:
                            description: How long it lasts, such as 72h.
                            pattern: ^([0-9]{1,6}[smhd]){1,4}$
                            type: string
                          kind:
                            default: Allow
                            description: If there are Allow windows, one must be open. No Freeze window may be.
                            enum:
                            - Allow
                            - Freeze
                            type: string
                          schedule:
                            description: When it opens, as five cron fields, such as "0 0 * * FRI".
                            maxLength: 128
                            type: string
                          timeZone:
                            description: An IANA name, such as Europe/Warsaw; UTC if unset.
                            maxLength: 64
                            type: string
                        required:
                        - schedule
                        - duration
                        type: object
                      maxItems: 16
                      type: array
                  required:
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: each stage needs a name of its own
                  rule: self.all(a, self.exists_one(b, a.name == b.name))
            required:
            - resourceSelectors
            - stages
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
