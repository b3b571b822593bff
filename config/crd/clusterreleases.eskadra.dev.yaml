# Generated from crates/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterreleases.eskadra.dev
spec:
  group: eskadra.dev
  names:
    categories:
    - karmada-io
    - eskadra
    kind: ClusterRelease
    plural: clusterreleases
    shortNames:
    - crel
    singular: clusterrelease
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .status.stage
      name: Stage
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.stableRevision
      name: Stable
      priority: 1
      type: string
    - jsonPath: .status.policy
      name: Policy
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Records the same for cluster-scoped objects that are of no namespace's release.
        properties:
          spec:
            description: What the hub remembers of a release. Only the hub writes it.
            properties:
              name:
                description: The name that Helm, Argo CD, Flux or the annotation eskadra.dev/release gives its objects.
                type: string
              state:
                default: {}
                description: Its revisions, the one that each cluster is allowed, its hooks, and the record of actions.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              workload:
                description: Otherwise its one workload, as group/Kind/namespace/name.
                type: string
            type: object
          status:
            description: The rollout of a release's newest revision.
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
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
