about: Ten replicas are divided 70 to 30 between a push and a pull member, each with its own image.
steps:
- apply:
    override/main: {select: deployment/web, rules: {member3: {imageOverrider: [{component: Registry, operator: replace, value: edge.example}]}}}
    policy/main: {select: deployment/web, weights: {member1: 70, member3: 30}}
    deployment/web: {replicas: 10}
- placed: {deployment/web: {member1: 7, member3: 3}}
- {expect: {deployment/web: {image: "edge.example/shop/app:1"}}, in: member3}
- {expect: {deployment/web: {image: "registry.example/shop/app:1"}}, in: [hub, member1]}
- expect: {deployment/web: {status.readyReplicas: 10, conditions: {Available: true}}}
