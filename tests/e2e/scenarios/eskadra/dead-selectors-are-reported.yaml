about: A selector that can never match says so in its policy's status, until the hub learns the kind.
steps:
- apply:
    policy/early: {select: widget}
    policy/scope: {select: clusterrole}
- expect:
    policy/early: {conditions: {Ready: {status: "False", message: {$match: Widget is not served}}}}
    policy/scope: {conditions: {Ready: {status: "False", message: {$match: needs a ClusterPropagationPolicy}}}}
- apply: crd/widgets.$NS.example.com
- expect: {policy/early: {conditions: {Ready: true}}}
