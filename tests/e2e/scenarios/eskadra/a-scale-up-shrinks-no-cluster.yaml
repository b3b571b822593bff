about: With weights of 170, 110 and 60, each further replica goes to one cluster, and no other loses any.
steps:
- apply: {policy/main: {select: deployment/web, weights: {member1: 170, member2: 110, member3: 60}}, deployment/web: {replicas: 3}}
- placed: {deployment/web: {member1: 1, member2: 1, member3: 1}}
- patch: {deployment/web: {replicas: 4}}
- placed: {deployment/web: {member1: 2, member2: 1, member3: 1}}
- patch: {deployment/web: {replicas: 5}}
- placed: {deployment/web: {member1: 2, member2: 2, member3: 1}}
- patch: {deployment/web: {replicas: 6}}
- placed: {deployment/web: {member1: 3, member2: 2, member3: 1}}
- patch: {deployment/web: {replicas: 7}}
- placed: {deployment/web: {member1: 4, member2: 2, member3: 1}}
- patch: {deployment/web: {replicas: 8}}
- placed: {deployment/web: {member1: 4, member2: 3, member3: 1}}
- patch: {deployment/web: {replicas: 9}}
- placed: {deployment/web: {member1: 4, member2: 3, member3: 2}}
- patch: {deployment/web: {replicas: 10}}
- placed: {deployment/web: {member1: 5, member2: 3, member3: 2}}
