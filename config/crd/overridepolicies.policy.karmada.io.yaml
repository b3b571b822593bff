# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: overridepolicies.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    categories:
    - karmada-io
    - eskadra
    kind: OverridePolicy
    plural: overridepolicies
    shortNames:
    - op
    singular: overridepolicy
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
        description: Adapts objects of its namespace to each member cluster.
        properties:
          spec:
            description: Changes to make to templates on their way to some clusters. The templates themselves stay as they are.
            properties:
              overrideRules:
                description: The changes. Each rule that matches a cluster applies, in order.
                items:
                  description: Changes for some clusters.
                  properties:
                    overriders:
                      description: The changes.
                      properties:
                        annotationsOverrider:
                          description: Changes the object's own annotations.
                          items:
                            description: Changes annotations.
                            properties:
                              operator:
                                description: add sets each annotation, replace sets those that exist, and remove deletes them whatever their value.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              value:
                                additionalProperties:
                                  type: string
                                description: The annotations.
                                maxProperties: 64
                                type: object
                                x-kubernetes-validations:
                                - message: each key must be a valid label key, such as example.com/tier
                                  rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            required:
                            - operator
                            - value
                            type: object
                          maxItems: 16
                          type: array
                        argsOverrider:
                          description: Adds or removes words of a container's args.
                          items:
                            description: Changes a container's command or args.
                            properties:
                              containerName:
                                description: The container. If there is none of this name, nothing changes.
                                type: string
                              operator:
                                description: add appends the words; remove deletes each one wherever it stands.
                                enum:
                                - add
                                - remove
                                type: string
                              value:
                                description: The words.
                                items:
                                  type: string
                                type: array
                            required:
                            - containerName
                            - operator
                            type: object
                          type: array
                        commandOverrider:
                          description: Adds or removes words of a container's command.
                          items:
                            description: Changes a container's command or args.
                            properties:
                              containerName:
                                description: The container. If there is none of this name, nothing changes.
                                type: string
                              operator:
                                description: add appends the words; remove deletes each one wherever it stands.
                                enum:
                                - add
                                - remove
                                type: string
                              value:
                                description: The words.
                                items:
                                  type: string
                                type: array
                            required:
                            - containerName
                            - operator
                            type: object
                          type: array
                        fieldOverrider:
                          description: Changes JSON or YAML that is held in a string.
                          items:
                            description: Changes a document that is held in a string, such as an entry of a ConfigMap.
                            properties:
                              fieldPath:
                                description: A JSON pointer to the string.
                                pattern: ^(/([^~/]|~[01])*)*$
                                type: string
                              json:
                                description: Changes to make, reading the string as JSON.
                                items:
                                  description: One change within an embedded document.
                                  properties:
                                    operator:
                                      description: As for plaintext.
                                      enum:
                                      - add
                                      - remove
                                      - replace
                                      type: string
                                    subPath:
                                      description: A JSON pointer within the document.
                                      pattern: ^(/([^~/]|~[01])*)*$
                                      type: string
                                    value:
                                      description: The value to add or set.
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - subPath
                                  - operator
                                  type: object
                                  x-kubernetes-validations:
                                  - message: add and replace need a value; remove takes none
                                    rule: has(dyn(self).value) != (self.operator == 'remove')
                                maxItems: 64
                                type: array
                              yaml:
                                description: Changes to make, reading the string as YAML.
                                items:
                                  description: One change within an embedded document.
                                  properties:
                                    operator:
                                      description: As for plaintext.
                                      enum:
                                      - add
                                      - remove
                                      - replace
                                      type: string
                                    subPath:
                                      description: A JSON pointer within the document.
                                      pattern: ^(/([^~/]|~[01])*)*$
                                      type: string
                                    value:
                                      description: The value to add or set.
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - subPath
                                  - operator
                                  type: object
                                  x-kubernetes-validations:
                                  - message: add and replace need a value; remove takes none
                                    rule: has(dyn(self).value) != (self.operator == 'remove')
                                maxItems: 64
                                type: array
                            required:
                            - fieldPath
                            type: object
                            x-kubernetes-validations:
                            - message: give either json or yaml
                              rule: (has(self.json) && size(self.json) > 0) != (has(self.yaml) && size(self.yaml) > 0)
                          maxItems: 64
                          type: array
                        imageOverrider:
                          description: Changes parts of container images.
                          items:
                            description: Changes one part of registry/repository:tag.
                            properties:
                              component:
                                description: The part to change. Tag stands for the digest too.
                                enum:
                                - Registry
                                - Repository
                                - Tag
                                type: string
                              operator:
                                description: add appends the value to the part, replace sets it, and remove drops it.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              predicate:
                                description: Picks one image. Without it, every container of a built-in workload, and for Registry its init containers too.
                                properties:
                                  path:
                                    description: A JSON pointer to it, such as /spec/template/spec/initContainers/0/image.
                                    pattern: ^(/([^~/]|~[01])*)*$
                                    type: string
                                required:
                                - path
                                type: object
                              value:
                                description: The text to append or set.
                                type: string
                            required:
                            - component
                            - operator
                            type: object
                          type: array
                        labelsOverrider:
                          description: Changes the object's own labels.
                          items:
                            description: Changes labels.
                            properties:
                              operator:
                                description: add sets each label, replace sets those that exist, and remove deletes them whatever their value.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              value:
                                additionalProperties:
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                description: The labels.
                                maxProperties: 64
                                type: object
                                x-kubernetes-validations:
                                - message: each key must be a valid label key, such as example.com/tier
                                  rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                            required:
                            - operator
                            - value
                            type: object
                          maxItems: 16
                          type: array
                        plaintext:
                          description: Changes any field, as a JSON patch.
                          items:
                            description: One step of a JSON patch.
                            properties:
                              operator:
                                description: add sets a key or inserts into a list (- appends); replace and remove need the path to exist.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              path:
                                description: A JSON pointer, such as /spec/replicas. Write ~1 for a slash in a key. Negative indexes count from the end.
                                pattern: ^(/([^~/]|~[01])*)*$
                                type: string
                              value:
                                description: The value to add or set.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - path
                            - operator
                            type: object
                          type: array
                      type: object
                    targetCluster:
                      description: The clusters to change the template for; all if unset.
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
                  - overriders
                  type: object
                maxItems: 256
                type: array
              overriders:
                description: 'Deprecated: the changes of a single rule. Use overrideRules.'
                properties:
                  annotationsOverrider:
                    description: Changes the object's own annotations.
                    items:
                      description: Changes annotations.
                      properties:
                        operator:
                          description: add sets each annotation, replace sets those that exist, and remove deletes them whatever their value.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        value:
                          additionalProperties:
                            type: string
                          description: The annotations.
                          maxProperties: 64
                          type: object
                          x-kubernetes-validations:
                          - message: each key must be a valid label key, such as example.com/tier
                            rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      required:
                      - operator
                      - value
                      type: object
                    maxItems: 16
                    type: array
                  argsOverrider:
                    description: Adds or removes words of a container's args.
                    items:
                      description: Changes a container's command or args.
                      properties:
                        containerName:
                          description: The container. If there is none of this name, nothing changes.
                          type: string
                        operator:
                          description: add appends the words; remove deletes each one wherever it stands.
                          enum:
                          - add
                          - remove
                          type: string
                        value:
                          description: The words.
                          items:
                            type: string
                          type: array
                      required:
                      - containerName
                      - operator
                      type: object
                    type: array
                  commandOverrider:
                    description: Adds or removes words of a container's command.
                    items:
                      description: Changes a container's command or args.
                      properties:
                        containerName:
                          description: The container. If there is none of this name, nothing changes.
                          type: string
                        operator:
                          description: add appends the words; remove deletes each one wherever it stands.
                          enum:
                          - add
                          - remove
                          type: string
                        value:
                          description: The words.
                          items:
                            type: string
                          type: array
                      required:
                      - containerName
                      - operator
                      type: object
                    type: array
                  fieldOverrider:
                    description: Changes JSON or YAML that is held in a string.
                    items:
                      description: Changes a document that is held in a string, such as an entry of a ConfigMap.
                      properties:
                        fieldPath:
                          description: A JSON pointer to the string.
                          pattern: ^(/([^~/]|~[01])*)*$
                          type: string
                        json:
                          description: Changes to make, reading the string as JSON.
                          items:
                            description: One change within an embedded document.
                            properties:
                              operator:
                                description: As for plaintext.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              subPath:
                                description: A JSON pointer within the document.
                                pattern: ^(/([^~/]|~[01])*)*$
                                type: string
                              value:
                                description: The value to add or set.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - subPath
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: add and replace need a value; remove takes none
                              rule: has(dyn(self).value) != (self.operator == 'remove')
                          maxItems: 64
                          type: array
                        yaml:
                          description: Changes to make, reading the string as YAML.
                          items:
                            description: One change within an embedded document.
                            properties:
                              operator:
                                description: As for plaintext.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              subPath:
                                description: A JSON pointer within the document.
                                pattern: ^(/([^~/]|~[01])*)*$
                                type: string
                              value:
                                description: The value to add or set.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - subPath
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: add and replace need a value; remove takes none
                              rule: has(dyn(self).value) != (self.operator == 'remove')
                          maxItems: 64
                          type: array
                      required:
                      - fieldPath
                      type: object
                      x-kubernetes-validations:
                      - message: give either json or yaml
                        rule: (has(self.json) && size(self.json) > 0) != (has(self.yaml) && size(self.yaml) > 0)
                    maxItems: 64
                    type: array
                  imageOverrider:
                    description: Changes parts of container images.
                    items:
                      description: Changes one part of registry/repository:tag.
                      properties:
                        component:
                          description: The part to change. Tag stands for the digest too.
                          enum:
                          - Registry
                          - Repository
                          - Tag
                          type: string
                        operator:
                          description: add appends the value to the part, replace sets it, and remove drops it.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        predicate:
                          description: Picks one image. Without it, every container of a built-in workload, and for Registry its init containers too.
                          properties:
                            path:
                              description: A JSON pointer to it, such as /spec/template/spec/initContainers/0/image.
                              pattern: ^(/([^~/]|~[01])*)*$
                              type: string
                          required:
                          - path
                          type: object
                        value:
                          description: The text to append or set.
                          type: string
                      required:
                      - component
                      - operator
                      type: object
                    type: array
                  labelsOverrider:
                    description: Changes the object's own labels.
                    items:
                      description: Changes labels.
                      properties:
                        operator:
                          description: add sets each label, replace sets those that exist, and remove deletes them whatever their value.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        value:
                          additionalProperties:
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: The labels.
                          maxProperties: 64
                          type: object
                          x-kubernetes-validations:
                          - message: each key must be a valid label key, such as example.com/tier
                            rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      required:
                      - operator
                      - value
                      type: object
                    maxItems: 16
                    type: array
                  plaintext:
                    description: Changes any field, as a JSON patch.
                    items:
                      description: One step of a JSON patch.
                      properties:
                        operator:
                          description: add sets a key or inserts into a list (- appends); replace and remove need the path to exist.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        path:
                          description: A JSON pointer, such as /spec/replicas. Write ~1 for a slash in a key. Negative indexes count from the end.
                          pattern: ^(/([^~/]|~[01])*)*$
                          type: string
                        value:
                          description: The value to add or set.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - path
                      - operator
                      type: object
                    type: array
                type: object
              resourceSelectors:
                description: The templates to change. Without selectors, all in the policy's scope; in a namespace, only of an editor's kinds.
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
                type: array
              targetCluster:
                description: 'Deprecated: the clusters of a single rule. Use overrideRules.'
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
            type: object
            x-kubernetes-validations:
            - message: overrideRules cannot be used together with targetCluster or overriders
              rule: '!has(self.overrideRules) || size(self.overrideRules) == 0 || (!has(self.targetCluster) && (!has(self.overriders) || !(has(self.overriders.plaintext) || has(self.overriders.imageOverrider) || has(self.overriders.commandOverrider) || has(self.overriders.argsOverrider) || has(self.overriders.labelsOverrider) || has(self.overriders.annotationsOverrider) || has(self.overriders.fieldOverrider))))'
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
