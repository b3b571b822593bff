about: A selector that can never match says so in its policy's status, until the hub learns the kind.
steps:
- apply:
    policy/early: {select: widget}
    policy/scope: {select: clusterrole}
    override/typo: {select: {apiVersion: apps/v1, kind: Deploymnt}}
- expect:
    policy/early: {conditions: {Ready: {status: "False", message: {$match: Widget is not served}}}}
    policy/scope: {conditions: {Ready: {status: "False", message: {$match: needs a cluster-scoped policy}}}}
    override/typo: {conditions: {Ready: {status: "False", message: {$match: Deploymnt is not served}}}}
- apply: crd/widgets.$NS.example.com
- expect: {policy/early: {conditions: {Ready: true}}}
