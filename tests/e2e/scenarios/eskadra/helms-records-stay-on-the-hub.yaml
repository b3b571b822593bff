about: A record of Helm's goes to a member only while a selector names it.
steps:
- apply:
    policy/main: {select: secret, clusters: [member1]}
    secret/sh.helm.release.v1.shop.v1:
    secret/key:
- {placed: {secret/key: [member1], secret/sh.helm.release.v1.shop.v1: []}, holds: 2}
- expect: {policy/main: {status: {matched: 1, warnings: null}}}
- apply: {policy/main: {select: [secret, secret/sh.helm.release.v1.shop.v1], clusters: [member1]}}
- placed: {secret/sh.helm.release.v1.shop.v1: [member1]}
- apply: {policy/main: {select: secret, clusters: [member1]}}
- placed: {secret/key: [member1], secret/sh.helm.release.v1.shop.v1: []}
