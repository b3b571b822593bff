# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutactions.eskadra.dev
spec:
  group: eskadra.dev
  names:
    categories:
    - karmada-io
    - eskadra
    kind: RolloutAction
    plural: rolloutactions
    shortNames:
    - roa
    singular: rolloutaction
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.resource.name
      name: Target
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .status.accepted
      name: Accepted
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Approves or steers the rollout of a Release.
        properties:
          spec:
            description: What is asked, of which rollout, and by whom.
            properties:
              action:
                description: What to do. Whoever creates it needs the RBAC verb of that name, in lower case, on this resource. For Diff, approve will do.
                enum:
                - Approve
                - Skip
                - Force
                - Pause
                - Resume
                - Undo
                - Diff
                type: string
              by:
                description: Who asks. It must be the user name that `kubectl auth whoami` prints.
                maxLength: 256
                minLength: 1
                type: string
              cluster:
                description: The cluster not to wait for.
                maxLength: 63
                minLength: 1
                type: string
              reason:
                description: Why, for the history.
                maxLength: 256
                minLength: 1
                type: string
              resource:
                description: The Release, or a template in it, which is in this object's namespace.
                properties:
                  apiVersion:
                    description: Its group and version.
                    maxLength: 317
                    minLength: 1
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
                - apiVersion
                - kind
                - name
                type: object
              revision:
                description: The newest revision, as the Release's status.revision has it. Any other is refused.
                maxLength: 32
                minLength: 1
                type: string
              stage:
                description: The stage to approve, or to show the changes of.
                maxLength: 63
                minLength: 1
                type: string
              toRevision:
                description: The number of the revision to return to; the last good one if unset.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
            required:
            - action
            - resource
            - by
            type: object
            x-kubernetes-validations:
            - message: an action cannot be changed; create another
              rule: self == oldSelf
            - message: revision is needed
              rule: has(self.revision) || self.action in ['Pause', 'Resume', 'Undo']
            - message: Approve needs a stage, as does Diff, and no other action takes one
              rule: has(self.stage) == (self.action in ['Approve', 'Diff'])
            - message: Skip needs a cluster, and no other action takes one
              rule: has(self.cluster) == (self.action == 'Skip')
            - message: only Undo takes toRevision
              rule: '!has(self.toRevision) || self.action == ''Undo'''
            - message: Force needs a reason
              rule: has(self.reason) || self.action != 'Force'
          status:
            description: The hub's answer. It is given once.
            properties:
              accepted:
                description: Whether it was carried out.
                type: boolean
              answeredAt:
                description: When it was answered. The object is deleted a day later, or a minute for Diff; the history keeps the record.
                format: date-time
                type: string
              caveats:
                description: For Diff, what those do not show.
                items:
                  type: string
                type: array
              changes:
                description: For Diff, what the revision changes in the stage.
                items:
                  description: How one object changes.
                  properties:
                    clusters:
                      description: The clusters in which it changes in this way.
                      items:
                        type: string
                      type: array
                    diff:
                      description: A unified diff. A Secret's values are hidden.
                      type: string
                    hook:
                      description: For a hook, when it runs.
                      type: string
                    object:
                      description: It, as group/Kind/namespace/name.
                      type: string
                  required:
                  - object
                  - diff
                  type: object
                type: array
              message:
                description: Why it was not.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
