# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcebindings.work.karmada.io
spec:
  group: work.karmada.io
  names:
    categories:
    - karmada-io
    - eskadra
    kind: ResourceBinding
    plural: resourcebindings
    shortNames:
    - rb
    singular: resourcebinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].status
      name: Scheduled
      type: string
    - jsonPath: .status.conditions[?(@.type=="FullyApplied")].status
      name: FullyApplied
      type: string
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Evicting")].reason
      name: Eviction
      type: string
    - jsonPath: .status.rollout.phase
      name: Rollout
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="FullyApplied")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: Records where a namespaced template runs, and how it fares there.
        properties:
          spec:
            description: The template, what its policy asks for, and the clusters chosen for it.
            properties:
              clusters:
                description: 'The scheduler''s answer: where the template should run.'
                items:
                  description: A cluster and its share.
                  properties:
                    components:
                      description: Its replicas of each component.
                      items:
                        description: A cluster's share of one component.
                        properties:
                          name:
                            description: The component.
                            type: string
                          replicas:
                            description: Its replicas there.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                        required:
                        - name
                        - replicas
                        type: object
                      type: array
                    name:
                      description: The cluster.
                      type: string
                    replicas:
                      description: Its replicas; none if unset.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                  required:
                  - name
                  type: object
                type: array
              components:
                description: The parts of a workload that has several pod templates.
                items:
                  description: One pod template of a workload that has several.
                  properties:
                    name:
                      description: Its name within the workload.
                      maxLength: 32
                      type: string
                    replicaRequirements:
                      description: What one of its replicas needs.
                      properties:
                        nodeClaim:
                          description: The nodes that it can run on.
                          properties:
                            hardNodeAffinity:
                              description: The pod's required node affinity.
                              properties:
                                nodeSelectorTerms:
                                  description: A node must match one of these.
                                  items:
                                    description: Tests that a node must all pass.
                                    properties:
                                      matchExpressions:
                                        description: Tests of its labels.
                                        items:
                                          description: A test of one label or field of a node.
                                          properties:
                                            key:
                                              description: The label or field.
                                              type: string
                                            operator:
                                              description: In, NotIn, Exists, DoesNotExist, Gt or Lt.
                                              type: string
                                            values:
                                              description: The values to compare with.
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                      matchFields:
                                        description: Tests of its fields.
                                        items:
                                          description: A test of one label or field of a node.
                                          properties:
                                            key:
                                              description: The label or field.
                                              type: string
                                            operator:
                                              description: In, NotIn, Exists, DoesNotExist, Gt or Lt.
                                              type: string
                                            values:
                                              description: The values to compare with.
                                              items:
                                                type: string
                                              type: array
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                    type: object
                                  type: array
                              required:
                              - nodeSelectorTerms
                              type: object
                            nodeSelector:
                              additionalProperties:
                                type: string
                              description: The pod's node selector.
                              type: object
                            tolerations:
                              description: The pod's tolerations.
                              items:
                                description: A pod's toleration, with any operator that the hub admits in a pod.
                                properties:
                                  effect:
                                    description: The taint's effect; empty matches any.
                                    type: string
                                  key:
                                    description: The taint's key; empty matches any.
                                    type: string
                                  operator:
                                    description: Equal (the default) compares the value; Exists ignores it.
                                    type: string
                                  tolerationSeconds:
                                    description: How long a NoExecute taint is borne; for ever if unset.
                                    format: int64
                                    type: integer
                                  value:
                                    description: The taint's value.
                                    type: string
                                type: object
                              type: array
                          type: object
                        priorityClassName:
                          description: Its priority class.
                          type: string
                        resourceRequest:
                          additionalProperties:
                            pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-int-or-string: true
                          description: Its requests.
                          type: object
                      type: object
                    replicas:
                      description: Its replica count.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                  required:
                  - name
                  - replicas
                  type: object
                type: array
              conflictResolution:
                default: Abort
                description: The policy's conflictResolution.
                enum:
                - Abort
                - Overwrite
                type: string
              failover:
                description: The policy's failover.
                properties:
                  application:
                    description: Moves a workload that stays unhealthy in a cluster.
                    properties:
                      decisionConditions:
                        description: When to move it.
                        properties:
                          tolerationSeconds:
                            default: 300
                            description: How long it may stay unhealthy.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                        type: object
                      gracePeriodSeconds:
                        description: The longest wait for a replacement; 600 if unset.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      purgeMode:
                        default: Gracefully
                        description: 'When the old copy goes: Directly at once, Gracefully once replaced, Never until a person says so.'
                        enum:
                        - Directly
                        - Gracefully
                        - Never
                        type: string
                      statePreservation:
                        description: Status of the old copy to hand to the new one.
                        properties:
                          rules:
                            description: One rule for each label.
                            items:
                              description: Turns one status field into a label.
                              properties:
                                aliasLabelName:
                                  description: The label to set.
                                  pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                jsonPath:
                                  description: The field, such as {.checkpoint}, relative to the copy's status.
                                  maxLength: 1024
                                  type: string
                              required:
                              - aliasLabelName
                              - jsonPath
                              type: object
                            maxItems: 64
                            type: array
                        required:
                        - rules
                        type: object
                    required:
                    - decisionConditions
                    type: object
                    x-kubernetes-validations:
                    - message: 'gracePeriodSeconds needs purgeMode: Gracefully'
                      rule: '!has(self.gracePeriodSeconds) || self.purgeMode == ''Gracefully'''
                  cluster:
                    description: Moves workloads off a cluster that has not been Ready for 5 minutes.
                    properties:
                      purgeMode:
                        default: Gracefully
                        description: 'When the old copy goes: Directly at once, or Gracefully once replaced.'
                        enum:
                        - Directly
                        - Gracefully
                        type: string
                      statePreservation:
                        description: Status of the old copy to hand to the new one.
                        properties:
                          rules:
                            description: One rule for each label.
                            items:
                              description: Turns one status field into a label.
                              properties:
                                aliasLabelName:
                                  description: The label to set.
                                  pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                jsonPath:
                                  description: The field, such as {.checkpoint}, relative to the copy's status.
                                  maxLength: 1024
                                  type: string
                              required:
                              - aliasLabelName
                              - jsonPath
                              type: object
                            maxItems: 64
                            type: array
                        required:
                        - rules
                        type: object
                    type: object
                type: object
              gracefulEvictionTasks:
                description: Clusters that the workload is being evicted from.
                items:
                  description: An eviction in progress.
                  properties:
                    clustersBeforeFailover:
                      description: The clusters in use before it began.
                      items:
                        type: string
                      type: array
                    creationTimestamp:
                      description: When the eviction began.
                      format: date-time
                      type: string
                    fromCluster:
                      description: The cluster being left.
                      type: string
                    gracePeriodSeconds:
                      description: The longest wait for a replacement.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    message:
                      description: The cause, for people.
                      maxLength: 1024
                      type: string
                    preservedLabelState:
                      additionalProperties:
                        type: string
                      description: Labels that carry the old copy's state to its replacement.
                      type: object
                    producer:
                      description: Who started the eviction.
                      type: string
                    purgeMode:
                      description: When the old copy goes.
                      enum:
                      - Directly
                      - Gracefully
                      - Never
                      type: string
                    reason:
                      description: The cause, as one word for programs.
                      maxLength: 32
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    replicas:
                      description: The replicas that ran there.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    suppressDeletion:
                      description: While true, the old copy stays.
                      type: boolean
                  required:
                  - fromCluster
                  - reason
                  - producer
                  type: object
                type: array
              placement:
                description: The policy's placement.
                properties:
                  clusterAffinities:
                    description: Groups of clusters, tried in order until one fits.
                    items:
                      description: A named group of clusters.
                      properties:
                        affinityName:
                          description: Names the group in the binding's status.
                          maxLength: 32
                          minLength: 1
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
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
                        overflowAffinities:
                          description: Further clusters, used in order for the replicas that the group has no capacity for.
                          items:
                            description: Clusters that take what their group has no capacity for.
                            properties:
                              affinityName:
                                description: Names these clusters.
                                maxLength: 32
                                minLength: 1
                                pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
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
                            required:
                            - affinityName
                            type: object
                          maxItems: 32
                          type: array
                      required:
                      - affinityName
                      type: object
                      x-kubernetes-validations:
                      - message: each overflow affinityName must be unique, and differ from its group's
                        rule: '!has(self.overflowAffinities) || self.overflowAffinities.all(a, a.affinityName != self.affinityName && self.overflowAffinities.exists_one(b, a.affinityName == b.affinityName))'
                      - message: a group with overflowAffinities must select clusters of its own
                        rule: '!has(self.overflowAffinities) || size(self.overflowAffinities) == 0 || has(self.labelSelector) || has(self.fieldSelector) || has(self.clusterNames) || has(self.exclude)'
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: each affinityName must be unique
                      rule: self.all(a, self.exists_one(b, a.affinityName == b.affinityName))
                  clusterAffinity:
                    description: The clusters that may be used.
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
                  clusterTolerations:
                    description: Cluster taints that do not keep this template away.
                    items:
                      description: Accepts the taints that it matches.
                      properties:
                        effect:
                          description: The taint's effect; empty matches any.
                          type: string
                        key:
                          description: The taint's key; empty matches any.
                          type: string
                        operator:
                          description: Equal (the default) compares the value; Exists ignores it.
                          enum:
                          - ''
                          - Equal
                          - Exists
                          type: string
                        tolerationSeconds:
                          description: How long a NoExecute taint is borne; for ever if unset.
                          format: int64
                          type: integer
                        value:
                          description: The taint's value.
                          type: string
                      type: object
                    maxItems: 256
                    type: array
                  replicaScheduling:
                    description: How replicas are shared. Without it, every cluster runs them all.
                    properties:
                      replicaDivisionPreference:
                        description: Weighted (the default) splits by weight; Aggregated uses as few clusters as have the capacity.
                        enum:
                        - Aggregated
                        - Weighted
                        type: string
                      replicaSchedulingType:
                        default: Divided
                        description: Duplicated runs the full count in each cluster; Divided splits it.
                        enum:
                        - Duplicated
                        - Divided
                        type: string
                      weightPreference:
                        description: The weights. Without them, all clusters weigh the same.
                        properties:
                          dynamicWeight:
                            description: Weighs each cluster by the replicas that it has capacity for, in place of the list.
                            enum:
                            - AvailableReplicas
                            type: string
                          staticWeightList:
                            description: A cluster weighs as much as the heaviest entry that matches it. One that no entry matches gets nothing.
                            items:
                              description: The weight of some clusters.
                              properties:
                                targetCluster:
                                  description: The clusters that each have this weight.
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
                                weight:
                                  description: Their weight, relative to the other entries.
                                  format: int64
                                  minimum: 1
                                  type: integer
                              required:
                              - targetCluster
                              - weight
                              type: object
                            maxItems: 1024
                            type: array
                        type: object
                    type: object
                  spreadConstraints:
                    description: How many clusters, regions, zones or providers to use.
                    items:
                      description: Bounds the number of groups that the chosen clusters fall into.
                      properties:
                        maxGroups:
                          description: The most groups to use.
                          format: int64
                          minimum: 0
                          type: integer
                        minGroups:
                          description: The fewest groups to use; 1 if unset.
                          format: int64
                          minimum: 0
                          type: integer
                        spreadByField:
                          description: Groups clusters by this field; by cluster if neither a field nor a label is given.
                          enum:
                          - cluster
                          - region
                          - zone
                          - provider
                          type: string
                        spreadByLabel:
                          description: Groups clusters by the value of this label.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: spreadByField and spreadByLabel cannot be used together
                        rule: '!has(self.spreadByField) || !has(self.spreadByLabel)'
                      - message: maxGroups cannot be below minGroups
                        rule: self.?maxGroups.orValue(0) == 0 || self.maxGroups >= self.?minGroups.orValue(0)
                    maxItems: 16
                    type: array
                    x-kubernetes-validations:
                    - message: a spreadByField can be constrained only once
                      rule: self.all(a, !has(a.spreadByField) || self.exists_one(b, has(b.spreadByField) && a.spreadByField == b.spreadByField))
                    - message: 'spreading by a field also needs a constraint with spreadByField: cluster'
                      rule: '!self.exists(c, has(c.spreadByField)) || self.exists(c, has(c.spreadByField) ? c.spreadByField == ''cluster'' : !has(c.spreadByLabel))'
                  workloadAffinity:
                    description: Keeps workloads together or apart.
                    properties:
                      affinity:
                        description: Workloads of one group share their clusters.
                        properties:
                          groupByLabelKey:
                            description: Templates with the same value of this label are a group.
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                      antiAffinity:
                        description: Workloads of one group share no cluster.
                        properties:
                          groupByLabelKey:
                            description: Templates with the same value of this label are a group.
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: affinity and antiAffinity must group by different labels
                      rule: '!has(self.affinity) || !has(self.antiAffinity) || self.affinity.groupByLabelKey != self.antiAffinity.groupByLabelKey'
                type: object
                x-kubernetes-validations:
                - message: clusterAffinity and clusterAffinities cannot be used together
                  rule: '!has(self.clusterAffinity) || !has(self.clusterAffinities) || size(self.clusterAffinities) == 0'
                - message: overflowAffinities need replicas that are Divided by Aggregated or by dynamicWeight
                  rule: '!has(self.clusterAffinities) || self.clusterAffinities.all(g, !has(g.overflowAffinities) || size(g.overflowAffinities) == 0) || (has(self.replicaScheduling) && self.replicaScheduling.replicaSchedulingType == ''Divided'' && (self.replicaScheduling.?replicaDivisionPreference.orValue('''') == ''Aggregated'' || self.replicaScheduling.?weightPreference.?dynamicWeight.hasValue()))'
              preserveResourcesOnDeletion:
                description: The policy's preserveResourcesOnDeletion.
                type: boolean
              propagateDeps:
                description: The policy's propagateDeps.
                type: boolean
              replicaRequirements:
                description: What one replica needs.
                properties:
                  namespace:
                    description: The namespace whose quota it counts against.
                    type: string
                  nodeClaim:
                    description: The nodes that it can run on.
                    properties:
                      hardNodeAffinity:
                        description: The pod's required node affinity.
                        properties:
                          nodeSelectorTerms:
                            description: A node must match one of these.
                            items:
                              description: Tests that a node must all pass.
                              properties:
                                matchExpressions:
                                  description: Tests of its labels.
                                  items:
                                    description: A test of one label or field of a node.
                                    properties:
                                      key:
                                        description: The label or field.
                                        type: string
                                      operator:
                                        description: In, NotIn, Exists, DoesNotExist, Gt or Lt.
                                        type: string
                                      values:
                                        description: The values to compare with.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: Tests of its fields.
                                  items:
                                    description: A test of one label or field of a node.
                                    properties:
                                      key:
                                        description: The label or field.
                                        type: string
                                      operator:
                                        description: In, NotIn, Exists, DoesNotExist, Gt or Lt.
                                        type: string
                                      values:
                                        description: The values to compare with.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: The pod's node selector.
                        type: object
                      tolerations:
                        description: The pod's tolerations.
                        items:
                          description: A pod's toleration, with any operator that the hub admits in a pod.
                          properties:
                            effect:
                              description: The taint's effect; empty matches any.
                              type: string
                            key:
                              description: The taint's key; empty matches any.
                              type: string
                            operator:
                              description: Equal (the default) compares the value; Exists ignores it.
                              type: string
                            tolerationSeconds:
                              description: How long a NoExecute taint is borne; for ever if unset.
                              format: int64
                              type: integer
                            value:
                              description: The taint's value.
                              type: string
                          type: object
                        type: array
                    type: object
                  priorityClassName:
                    description: Its priority class.
                    type: string
                  resourceRequest:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: Its requests.
                    type: object
                type: object
              replicas:
                description: The template's replica count, for a kind that has one.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              requiredBy:
                description: Bindings whose workloads need this template beside them.
                items:
                  description: A binding that needs this template.
                  properties:
                    clusters:
                      description: Its clusters; for a budget, with the shares of a divided workload.
                      items:
                        description: A cluster and its share.
                        properties:
                          components:
                            description: Its replicas of each component.
                            items:
                              description: A cluster's share of one component.
                              properties:
                                name:
                                  description: The component.
                                  type: string
                                replicas:
                                  description: Its replicas there.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                              required:
                              - name
                              - replicas
                              type: object
                            type: array
                          name:
                            description: The cluster.
                            type: string
                          replicas:
                            description: Its replicas; none if unset.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                        required:
                        - name
                        type: object
                      type: array
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              rescheduleTriggeredAt:
                description: A new time here asks for one schedule from scratch.
                format: date-time
                type: string
              resource:
                description: The template.
                properties:
                  apiVersion:
                    description: Its group and version.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace, which is the binding's own.
                    type: string
                  resourceVersion:
                    description: Its version when this binding was last written.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              schedulePriority:
                description: The binding's place in the scheduling queue.
                properties:
                  priority:
                    default: 0
                    description: Higher goes first.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                type: object
              schedulerName:
                description: The scheduler that fills in clusters.
                type: string
              suspension:
                description: Holds scheduling or delivery back.
                properties:
                  dispatching:
                    description: Holds changes back from every member.
                    type: boolean
                  dispatchingOnClusters:
                    description: Holds changes back from these members.
                    properties:
                      clusterNames:
                        description: Their names.
                        items:
                          type: string
                        type: array
                    type: object
                  scheduling:
                    description: Stops the scheduler from changing clusters. No policy sets this; it is for outside controllers.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: dispatching and dispatchingOnClusters cannot be used together
                  rule: '!self.?dispatching.orValue(false) || size(self.?dispatchingOnClusters.?clusterNames.orValue([])) == 0'
              workloadAffinityGroups:
                description: The groups that the workload is kept with or apart from.
                properties:
                  affinityGroup:
                    description: The group that it shares clusters with.
                    type: string
                  antiAffinityGroup:
                    description: The group that it shares no cluster with.
                    type: string
                type: object
            required:
            - resource
            type: object
          status:
            description: The outcome of scheduling and delivery.
            properties:
              aggregatedStatus:
                description: What each cluster reports, by name.
                items:
                  description: How the template fares in one cluster.
                  properties:
                    applied:
                      description: Whether it has the current manifest.
                      type: boolean
                    appliedMessage:
                      description: Why it does not, or why that cannot be seen.
                      type: string
                    appliedReason:
                      description: 'Why it does not, as one word: Pending, Held by a rollout, or Failed.'
                      enum:
                      - Pending
                      - Held
                      - Failed
                      type: string
                    autoscaler:
                      description: The HorizontalPodAutoscaler that owns the replicas there. The share is then only what the copy starts with.
                      type: string
                    causes:
                      description: Why its pods do not run. Only the first ten clusters that have any are given theirs.
                      items:
                        description: One thing that keeps a copy's pods from running.
                        properties:
                          message:
                            description: The same in words. It quotes nothing that a container has printed.
                            maxLength: 512
                            type: string
                          reason:
                            description: ImagePull, CrashLoop, OutOfMemory, Failed, MissingConfiguration, Unschedulable, UnboundClaim, ProbeFailing, CannotStart or CannotCreate.
                            maxLength: 64
                            type: string
                        required:
                        - reason
                        - message
                        type: object
                      type: array
                    clusterName:
                      description: The cluster.
                      type: string
                    drift:
                      description: The member's edits of its copy that are left in place.
                      items:
                        description: A field of a copy that differs from its manifest.
                        properties:
                          found:
                            description: The member's value; none if the field was removed.
                            type: string
                          manager:
                            description: The field manager that set it, such as kubectl-edit.
                            type: string
                          path:
                            description: The field, such as .spec.containers[name=app].image.
                            type: string
                          wanted:
                            description: The manifest's value, as JSON. A Secret's is not shown.
                            type: string
                        required:
                        - path
                        - wanted
                        type: object
                      type: array
                    health:
                      description: The health of its copy.
                      enum:
                      - Healthy
                      - Unhealthy
                      - Unknown
                      type: string
                    overriddenReplicas:
                      description: What its manifest has instead, if an override sets spec.replicas.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    replicas:
                      description: The replicas that it is asked to run. During a move this can be above its share in the spec.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    status:
                      description: The status of its copy, as last seen.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    unhealthySince:
                      description: Since when that has been Unhealthy without a break. Application failover counts from here.
                      format: date-time
                      type: string
                  required:
                  - clusterName
                  type: object
                type: array
              conditions:
                description: Scheduled and FullyApplied; StatusCollected while that fails; Evicting, DataLeftBehind, RolledOut and InSync while there is cause.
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
              evictions:
                description: The clusters that it is leaving, or has cause to leave.
                items:
                  description: Where the workload stands with a cluster that it is leaving, or has cause to leave.
                  properties:
                    clusterName:
                      description: The cluster.
                      type: string
                    message:
                      description: The cause, and what happens next.
                      type: string
                    phase:
                      description: It stays while Finished, Tolerated, NotEnabled, Waiting, Paused or Blocked. In any other phase it is evicted.
                      enum:
                      - Finished
                      - Tolerated
                      - NotEnabled
                      - Waiting
                      - Paused
                      - Blocked
                      - SetAside
                      - Kept
                      - Replacing
                      - Purging
                      type: string
                  required:
                  - clusterName
                  - phase
                  - message
                  type: object
                type: array
              keptForPods:
                description: The clusters in which it has lost its place, and stays for the pods of its policy's workloads.
                items:
                  type: string
                type: array
              lastScheduledTime:
                description: When the scheduler last placed it.
                format: date-time
                type: string
              leftBehind:
                description: The clusters that a claim or volume, or a workload with claims, has left, and in which the data stays.
                items:
                  type: string
                type: array
              rollout:
                description: Under a rollout policy, how far the newest revision has got.
                properties:
                  message:
                    description: What it waits for, or why it has stopped.
                    type: string
                  phase:
                    description: Where it stands.
                    enum:
                    - Pending
                    - Progressing
                    - Soaking
                    - WaitingForApproval
                    - WaitingForWindow
                    - WaitingForMember
                    - Blocked
                    - Paused
                    - Failed
                    - RolledBack
                    - Skipped
                    - Complete
                    type: string
                  policy:
                    description: The kind and name of the policy that stages it.
                    type: string
                  release:
                    description: In a binding, the name of its Release.
                    type: string
                  revision:
                    description: 'The newest revision: what an action must name. There is none while the next one is still arriving.'
                    type: string
                  stableRevision:
                    description: The last revision that was healthy everywhere.
                    type: string
                  stage:
                    description: The first stage that is not through.
                    type: string
                  stages:
                    description: Each stage, in order.
                    items:
                      description: One stage of a rollout.
                      properties:
                        clusters:
                          description: Those of its clusters that the release is placed on.
                          items:
                            description: One cluster of a stage.
                            properties:
                              message:
                                description: What it waits for now.
                                type: string
                              name:
                                description: The cluster.
                                type: string
                              phase:
                                description: Where it stands.
                                enum:
                                - Pending
                                - Progressing
                                - Soaking
                                - WaitingForApproval
                                - WaitingForWindow
                                - WaitingForMember
                                - Blocked
                                - Paused
                                - Failed
                                - RolledBack
                                - Skipped
                                - Complete
                                type: string
                              revision:
                                description: The revision that it is allowed; none if it has no copy yet, or one from before the policy.
                                type: string
                            required:
                            - name
                            - phase
                            - message
                            type: object
                          type: array
                        gates:
                          description: What its policy has it wait for. An approval is listed until it is given.
                          items:
                            type: string
                          type: array
                        message:
                          description: What it waits for now.
                          type: string
                        name:
                          description: Its name; (rest) for the clusters in no stage.
                          type: string
                        phase:
                          description: Where it stands.
                          enum:
                          - Pending
                          - Progressing
                          - Soaking
                          - WaitingForApproval
                          - WaitingForWindow
                          - WaitingForMember
                          - Blocked
                          - Paused
                          - Failed
                          - RolledBack
                          - Skipped
                          - Complete
                          type: string
                      required:
                      - name
                      - phase
                      - message
                      type: object
                    type: array
                  templateGeneration:
                    description: In a binding, the generation of the template that this describes.
                    format: int64
                    type: integer
                required:
                - policy
                - phase
                - message
                type: object
              schedulerObservedGeneration:
                description: The generation that the scheduler last placed.
                format: int64
                type: integer
              schedulerObservingAffinityName:
                description: The group of clusterAffinities in use.
                type: string
              timedRevision:
                description: Under application failover, the revision that unhealthySince is about. A new one starts the timers again.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
