groups:
- name: eskadra
  rules:
  - alert: EskadraHasNoLeader
    expr: absent(eskadra_leader{$OWN, container="hub"} == 1)
    for: 5m
    # absent() of a comparison has no labels of its own.
    labels: {severity: critical, namespace: "$NAMESPACE"}
    annotations:
      summary: No replica of Eskadra in $NAMESPACE runs the controllers.
      description: Members keep running, but no change reaches them. The hub pods' logs give the cause.
      runbook_url: "$DOCS/reference/metrics.md#alerts"
  - alert: EskadraMemberNotReady
    expr: max by (namespace, member) (eskadra_member_ready{$OWN}) == 0
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: The member {{ $labels.member }} is not Ready.
      description: On the hub, `kubectl get mcl {{ $labels.member }} -o wide` gives the cause.
      runbook_url: "$DOCS/tasks/fail-over-or-drain.md"
  - alert: EskadraEvictionIsPaused
    expr: max by (namespace) (eskadra_eviction_paused{$OWN}) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: Most member clusters look down, so no workload fails over.
      description: Check the hub's own network first. If a member is really down, run `eskadra confirm-down NAME`.
      runbook_url: "$DOCS/reference/failover.md#when-the-hub-is-cut-off"
  - alert: EskadraDeliveryFails
    expr: max by (namespace, template_namespace, template, member) (eskadra_troubled_templates{$OWN, trouble="DeliveryFailed"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.template }}{{ with $labels.template_namespace }} in {{ . }}{{ end }} cannot be delivered{{ with $labels.member }} to {{ . }}{{ end }}."
      description: On the hub, `eskadra explain` of that template gives the cause.
      runbook_url: "$DOCS/tasks/troubleshoot.md"
  - alert: EskadraCannotSchedule
    expr: max by (namespace, template_namespace, template, member) (eskadra_troubled_templates{$OWN, trouble="Unschedulable"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.template }}{{ with $labels.template_namespace }} in {{ . }}{{ end }} has no cluster that can take it."
      description: On the hub, `eskadra explain` of that template says why, for each cluster.
      runbook_url: "$DOCS/reference/scheduling.md"
  - alert: EskadraMoveIsHeld
    expr: max by (namespace, template_namespace, template, member) (eskadra_troubled_templates{$OWN, trouble="MoveHeld"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.template }}{{ with $labels.template_namespace }} in {{ . }}{{ end }} should leave {{ $labels.member }}, and is held there."
      description: On the hub, `eskadra explain` of that template says what holds it, and what lets it go.
      runbook_url: "$DOCS/reference/applications.md#data"
  - alert: EskadraMoveIsSlow
    expr: max by (namespace, template_namespace, template, member) (eskadra_troubled_templates{$OWN, trouble="Moving"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.template }}{{ with $labels.template_namespace }} in {{ . }}{{ end }} has waited half an hour for its new cluster."
      description: On the hub, `eskadra explain` of that template says what the destination lacks.
      runbook_url: "$DOCS/reference/scheduling.md#when-replicas-move"
  - alert: EskadraRolloutAwaitsApproval
    expr: max by (namespace, template_namespace, template, member) (eskadra_troubled_templates{$OWN, trouble="WaitingForApproval"}) > 0
    for: 1m
    labels: {severity: info}
    annotations:
      summary: "{{ $labels.template }}{{ with $labels.template_namespace }} in {{ . }}{{ end }} waits for approval."
      description: Review it, and run `eskadra rollout approve`.
      runbook_url: "$DOCS/tasks/roll-out-in-stages.md"
  - alert: EskadraRolloutHasFailed
    expr: max by (namespace, template_namespace, template, member) (eskadra_troubled_templates{$OWN, trouble="RolloutFailed"}) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.template }}{{ with $labels.template_namespace }} in {{ . }}{{ end }} has failed to roll out."
      description: On the hub, `eskadra rollout status` of that template gives the cause.
      runbook_url: "$DOCS/tasks/roll-out-in-stages.md"
  - alert: EskadraKeepsFailing
    expr: sum by (namespace, queue) (rate(eskadra_reconciles_total{$OWN, outcome="error"}[5m])) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Something in the {{ $labels.queue }} queue has been failing for half an hour.
      description: On the hub, `kubectl get rb -A -o wide` shows what is not applied, and why.
      runbook_url: "$DOCS/tasks/troubleshoot.md"
  - alert: EskadraCannotWatchTheHub
    expr: sum by (namespace) (rate(eskadra_watch_errors_total{$OWN, server="hub"}[5m])) > 0
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: Eskadra cannot follow changes on the hub.
      description: It acts on the last state that it knew. The leader's log names the kind and the cause.
      runbook_url: "$DOCS/reference/metrics.md#alerts"
  - alert: EskadraIsBehind
    expr: min_over_time(sum by (namespace, queue) (eskadra_queue_depth{$OWN})[15m:1m]) > 100
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.queue }} queue has not drained for 15 minutes.
      description: Changes reach members late. Look at the load on the hub's API server and on the members'.
      runbook_url: "$DOCS/reference/scale.md#sizing"
  - alert: EskadraCertificateExpires
    expr: min by (namespace, certificate) (eskadra_certificate_expiry_timestamp_seconds{$OWN}) - time() < 7 * 86400
    for: 1h
    labels: {severity: critical}
    annotations:
      summary: The hub's {{ $labels.certificate }} certificate expires within a week.
      description: If it is your own CA, renew it. Otherwise the log of $NAME-certs says why it is not renewed.
      runbook_url: "$DOCS/reference/metrics.md#alerts"
