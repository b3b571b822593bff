about: When a copy's status grows past 8 KiB, the template does not go on showing the last small one as if it were current.
steps:
- repeat: {LONG: ["detail ", 1400]}
- {apply: {crd/widgets.$NS.example.com: {}}, in: member1}
- apply:
    crd/widgets.$NS.example.com:
    interpreter/$NS:
      lua:
        statusAggregation:
          luaScript: |
            function AggregateStatus(template, items)
              for _, item in ipairs(items or {}) do
                if item.status ~= nil then template.status = {phase = item.status.phase} end
              end
              return template
            end
    policy/main: {select: widget/one, clusters: [member1]}
    widget/one:
- {expect: {widget/one: {}}, in: member1, within: 120}
- {patch: {widget/one: {status.phase: Working}}, sub: status, in: member1}
- {expect: {widget/one: {status.phase: Working}}, within: 60}
- {patch: {widget/one: {status.phase: Broken, status.report: $LONG}}, sub: status, in: member1}
- {expect: {widget/one: {status.phase: {$not: Working}}}, within: 60}
