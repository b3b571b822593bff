# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: propagationpolicies.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    categories:
    - karmada-io
    - eskadra
    kind: PropagationPolicy
    plural: propagationpolicies
    shortNames:
    - pp
    singular: propagationpolicy
  scope: Namespaced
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
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.conflictResolution
      name: Conflict-Resolution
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
        description: Sends objects of its namespace to member clusters.
        properties:
          spec:
            description: Which templates to propagate, and where.
            properties:
              activationPreference:
                description: Lazy holds an edit of this policy back until each template next changes.
                enum:
                - Lazy
                type: string
              association:
                description: Deprecated and without effect; see propagateDeps.
                type: boolean
              conflictResolution:
                default: Abort
                description: 'What to do when a member already has an object of that name: Abort leaves it, Overwrite takes it over.'
                enum:
                - Abort
                - Overwrite
                type: string
              dependentOverrides:
                description: Override policies, of the same scope, that must exist before anything is sent.
                items:
                  type: string
                type: array
              failover:
                description: When and how workloads leave a failed cluster.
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
              placement:
                description: Where the templates run. Without it, they are copied to every cluster.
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
              preemption:
                default: Never
                description: Whether this policy takes templates that a policy of lower priority has selected.
                enum:
                - Always
                - Never
                type: string
              preserveResourcesOnDeletion:
                description: Leaves copies running, unmanaged, when they would be deleted.
                type: boolean
              priority:
                default: 0
                description: Among policies that match a template that has none yet, the highest wins.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              propagateDeps:
                description: Sends the ConfigMaps, Secrets, claims and ServiceAccount that a workload names along with it.
                type: boolean
              resourceSelectors:
                description: 'The templates that this policy selects: those that any selector matches.'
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
                maxItems: 1024
                minItems: 1
                type: array
              schedulePriority:
                description: The order in which bindings that wait for capacity get it.
                properties:
                  priorityClassName:
                    description: The name of the class, on the hub.
                    type: string
                  priorityClassSource:
                    description: The kind of class.
                    enum:
                    - KubePriorityClass
                    type: string
                required:
                - priorityClassSource
                - priorityClassName
                type: object
              schedulerName:
                default: default-scheduler
                description: The scheduler that fills in the bindings' clusters. Eskadra's own is default-scheduler.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              suspension:
                description: Stops changes from reaching members. Deletions still do.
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
                type: object
                x-kubernetes-validations:
                - message: dispatching and dispatchingOnClusters cannot be used together
                  rule: '!self.?dispatching.orValue(false) || size(self.?dispatchingOnClusters.?clusterNames.orValue([])) == 0'
            required:
            - resourceSelectors
            type: object
            x-kubernetes-validations:
            - message: 'with preemption: Always, each of resourceSelectors must have a name'
              rule: self.preemption != 'Always' || self.resourceSelectors.all(s, has(s.name) && size(s.name) > 0)
            - message: 'failover.application needs propagateDeps: true'
              rule: '!self.?failover.?application.hasValue() || self.?propagateDeps.orValue(false)'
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
