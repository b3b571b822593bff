# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronfederatedhpas.autoscaling.karmada.io
spec:
  group: autoscaling.karmada.io
  names:
    categories:
    - karmada-io
    - eskadra
    kind: CronFederatedHPA
    plural: cronfederatedhpas
    shortNames:
    - cronfhpa
    singular: cronfederatedhpa
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.scaleTargetRef.kind
      name: Kind
      type: string
    - jsonPath: .spec.scaleTargetRef.name
      name: Target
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
        description: Scales a template, or moves the bounds of a FederatedHPA, at set times.
        properties:
          spec:
            description: What is scaled, and when.
            properties:
              rules:
                description: When to scale, and to what.
                items:
                  description: A time, and what to set then.
                  properties:
                    failedHistoryLimit:
                      description: How many failures are kept; 3 if unset.
                      format: int32
                      maximum: 32
                      minimum: 0
                      type: integer
                    name:
                      description: What its history goes by.
                      maxLength: 32
                      minLength: 1
                      type: string
                    schedule:
                      description: Five cron fields, such as 0 8 * * MON-FRI.
                      maxLength: 256
                      minLength: 1
                      type: string
                    successfulHistoryLimit:
                      description: How many successes are kept; 3 if unset.
                      format: int32
                      maximum: 32
                      minimum: 1
                      type: integer
                    suspend:
                      description: While true, it does not fire.
                      type: boolean
                    targetMaxReplicas:
                      description: The FederatedHPA's maxReplicas.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    targetMinReplicas:
                      description: The FederatedHPA's minReplicas.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    targetReplicas:
                      description: The template's replicas.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    timeZone:
                      description: An IANA time zone, such as Europe/Warsaw; UTC if unset.
                      maxLength: 64
                      type: string
                  required:
                  - name
                  - schedule
                  type: object
                  x-kubernetes-validations:
                  - message: targetMaxReplicas must be at least targetMinReplicas
                    rule: '!has(self.targetMinReplicas) || !has(self.targetMaxReplicas) || self.targetMinReplicas <= self.targetMaxReplicas'
                maxItems: 64
                type: array
              scaleTargetRef:
                description: A template with a scale subresource, or a FederatedHPA.
                properties:
                  apiVersion:
                    description: Its group and version.
                    maxLength: 317
                    type: string
                  kind:
                    description: Its kind.
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - scaleTargetRef
            - rules
            type: object
            x-kubernetes-validations:
            - message: each rule needs targetReplicas, unless the target is a FederatedHPA
              rule: self.scaleTargetRef.kind == 'FederatedHPA' || self.rules.all(own, has(own.targetReplicas))
            - message: for a FederatedHPA, each rule needs targetMinReplicas or targetMaxReplicas
              rule: self.scaleTargetRef.kind != 'FederatedHPA' || self.rules.all(own, has(own.targetMinReplicas) || has(own.targetMaxReplicas))
            - message: each rule needs a name of its own
              rule: self.rules.all(a, self.rules.exists_one(b, a.name == b.name))
          status:
            description: What each rule has done.
            properties:
              conditions:
                description: Ready is false while a rule is invalid, or the target cannot be found.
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
              executionHistories:
                description: One for each rule.
                items:
                  description: What one rule has done, the newest first.
                  properties:
                    failedExecutions:
                      description: Those that were not.
                      items:
                        description: One firing.
                        properties:
                          appliedMaxReplicas:
                            description: The maxReplicas that it set.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          appliedMinReplicas:
                            description: The minReplicas that it set.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          appliedReplicas:
                            description: The replicas that it set.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          executionTime:
                            description: When it was acted on.
                            format: date-time
                            type: string
                          message:
                            description: Why it failed.
                            type: string
                          scheduleTime:
                            description: When it was due.
                            format: date-time
                            type: string
                        type: object
                      type: array
                    nextExecutionTime:
                      description: When it fires next. A suspended or invalid rule has none.
                      format: date-time
                      type: string
                    ruleName:
                      description: The rule.
                      type: string
                    successfulExecutions:
                      description: The firings that were carried out.
                      items:
                        description: One firing.
                        properties:
                          appliedMaxReplicas:
                            description: The maxReplicas that it set.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          appliedMinReplicas:
                            description: The minReplicas that it set.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          appliedReplicas:
                            description: The replicas that it set.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          executionTime:
                            description: When it was acted on.
                            format: date-time
                            type: string
                          message:
                            description: Why it failed.
                            type: string
                          scheduleTime:
                            description: When it was due.
                            format: date-time
                            type: string
                        type: object
                      type: array
                  required:
                  - ruleName
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
