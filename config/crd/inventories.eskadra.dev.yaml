# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inventories.eskadra.dev
spec:
  group: eskadra.dev
  names:
    categories:
    - karmada-io
    - eskadra
    kind: Inventory
    plural: inventories
    shortNames:
    - inv
    singular: inventory
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.takenAt
      name: Taken
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks one member which copies it holds, and takes its agent's answer. It lives in karmada-es-CLUSTER.
        properties:
          spec:
            description: Which page is wanted. `eskadra recover`, `eskadra prune` and `eskadra left-behind` write it.
            properties:
              after:
                description: The last copy of the page before, as group/Kind/namespace/name.
                type: string
              data:
                description: True asks only for claims and volumes, with the claims that StatefulSets have left.
                type: boolean
            type: object
          status:
            description: The answer. The agent writes it once.
            properties:
              copies:
                description: In order of group, kind, namespace and name. A full page may be followed by another.
                items:
                  description: An object that this hub has applied in the member.
                  properties:
                    apiVersion:
                      description: Its group and version.
                      type: string
                    claimed:
                      description: True if a policy held its template, which was then more than a dependency.
                      type: boolean
                    kind:
                      description: Its kind.
                      type: string
                    madeBy:
                      description: 'For a claim that is no copy: the StatefulSet that has left it.'
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    replicas:
                      description: The member's share, before overrides and autoscalers.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    written:
                      description: The value of its annotation eskadra.dev/written.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              failure:
                description: Why the member could not be searched.
                type: string
              takenAt:
                description: When, by the agent's clock.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
