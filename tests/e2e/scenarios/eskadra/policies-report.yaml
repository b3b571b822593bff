about: Policies count what they match, and warn of what may be a mistake until it is put right.
steps:
- apply:
    policy/first: {select: deployment/web, clusters: [member1]}
    deployment/web: {pod.initContainers: [{name: setup, image: "registry.example/setup:1"}]}
- expect: {policy/first: {status: {matched: 1, warnings: null}}}
- apply:
    policy/second: {select: [deployment, configmap/absent], clusters: [member1, nowhere]}
    policy/whole: {select: daemonset, weights: {member1: 1}}
    override/mirror: {select: deployment, rules: {all: {imageOverrider: [{component: Tag, operator: replace, value: "2"}]}}}
    deployment/api:
    daemonset/logs:
- expect:
    policy/second:
      conditions: {Ready: true}
      status:
        matched: 2
        warningReasons: NoMatch,UnknownCluster,Shadowed
        warnings: [{message: {$match: ConfigMap absent}}, {message: {$match: nowhere}}, {message: {$match: 'web .by PropagationPolicy first'}}]
    policy/whole: {status.warningReasons: NotDivided}
    override/mirror: {status: {matched: 2, warnings: [{reason: InitContainersSkipped, message: {$match: /initContainers/0/image}}]}}
- delete: [policy/first]
- apply: configmap/absent
- patch: {policy/second: {clusters: [member1]}, deployment/web: {pod.initContainers: null}}
- expect: {policy/second: {status: {matched: 3, warnings: null, warningReasons: null}}, override/mirror: {status.warnings: null}}
