# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: works.work.karmada.io
spec:
  group: work.karmada.io
  names:
    categories:
    - karmada-io
    - eskadra
    kind: Work
    plural: works
    shortNames:
    - wk
    singular: work
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload.manifests[*].kind
      name: Workload-Kind
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      type: string
    - jsonPath: .status.manifestStatuses[*].health
      name: Health
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Applied")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Holds what one member cluster should run for one template. It lives in karmada-es-CLUSTER.
        properties:
          spec:
            description: The objects that one member cluster should hold.
            properties:
              preserveResourcesOnDeletion:
                description: Leaves the objects running, unmanaged, when the Work is deleted.
                type: boolean
              suspendDispatching:
                description: While true, nothing is created, updated or repaired. Deletion still happens.
                type: boolean
              workload:
                description: The objects.
                properties:
                  manifests:
                    description: Each object whole, as it is applied.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
            type: object
          status:
            description: What the cluster's agent reports.
            properties:
              conditions:
                description: Applied and Dispatching; Interpreted while a script fails; InSync while drift is left; Removed during deletion.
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
              manifestStatuses:
                description: One entry for each manifest that has a copy.
                items:
                  description: The state of one copy.
                  properties:
                    appliedDigest:
                      description: A hash of the manifest and of what the member made of it. It lets a restarted agent see drift without writing.
                      type: string
                    causes:
                      description: Why its pods do not run, the commonest first.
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
                      maxItems: 3
                      type: array
                    drift:
                      description: The member's edits that are left in place.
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
                    generation:
                      description: The generation of a custom resource's copy, which the observedGeneration in its status refers to.
                      format: int64
                      type: integer
                    hasFinalizer:
                      description: True for a custom resource with a finalizer, which must go while its operator runs.
                      type: boolean
                    health:
                      description: Its health.
                      enum:
                      - Healthy
                      - Unhealthy
                      - Unknown
                      type: string
                    identifier:
                      description: The copy.
                      properties:
                        group:
                          description: Its API group.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        ordinal:
                          description: The manifest's position in the Work, from 0.
                          format: int64
                          type: integer
                        resource:
                          description: The kind's plural name in URLs.
                          type: string
                        version:
                          description: Its API version.
                          type: string
                      required:
                      - ordinal
                      - version
                      - kind
                      - resource
                      - name
                      type: object
                    status:
                      description: The part of its status that the hub needs.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - identifier
                  type: object
                type: array
              synced:
                description: The value of the annotation eskadra.dev/sync that has been acted on.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
