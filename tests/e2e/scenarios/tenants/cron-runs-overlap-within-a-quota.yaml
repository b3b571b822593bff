about: A CronJob's runs may overlap for as long as a quota has capacity for the next.
steps:
- apply: {quota/team: {spec.overall.pods: 2}}
- expect: {quota/team: {status.observedGeneration: 1}}
- apply: {policy/main: {select: cronjob, clusters: [member1]}, cronjob/report: {}}
- expect: {quota/team: {status.overallUsed.pods: "1"}}
# The member's controller takes a run out of the status unless there is such a Job, and one that does not end.
- {apply: {job/one: {spec.suspend: true}, job/two: {spec.suspend: true}}, in: member1}
- {expect: {job/one: {uid: {$save: ONE}}, job/two: {uid: {$save: TWO}}, cronjob/report: {}}, in: member1}
- {patch: {cronjob/report: {status.active: [&one {kind: Job, namespace: $NS, name: one, uid: $ONE}]}}, sub: status, in: member1}
- {expect: {quota/team: {status.overallUsed.pods: "2"}}}
- {expect: {cronjob/report: {spec.concurrencyPolicy: Allow}}, in: member1, holds: 2}
- {patch: {cronjob/report: {status.active: [*one, {kind: Job, namespace: $NS, name: two, uid: $TWO}]}}, sub: status, in: member1}
- {expect: {cronjob/report: {spec.concurrencyPolicy: Forbid}}, in: member1, holds: 2}
- patch: {quota/team: {spec.overall.pods: 3}}
- {expect: {cronjob/report: {spec.concurrencyPolicy: Allow}}, in: member1}
