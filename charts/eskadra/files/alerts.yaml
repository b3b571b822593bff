groups:
- name: eskadra
  rules:
  - alert: EskadraHasNoLeader
    expr: absent(eskadra_leader{$OWN, container="hub"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of Eskadra runs the controllers.
      description: Members keep running, but no change reaches them. The hub pods' logs give the cause.
  - alert: EskadraMemberNotReady
    expr: sum by (namespace) (eskadra_clusters{$OWN, ready!="True"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} member clusters are not Ready."
      description: On the hub, `kubectl get mcl -o wide` gives the cause for each.
  - alert: EskadraEvictionIsPaused
    expr: max by (namespace) (eskadra_eviction_paused{$OWN}) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: Most member clusters look down, so no workload fails over.
      description: Check the hub's own network first. If a member is really down, run `eskadra confirm-down NAME`.
  - alert: EskadraRolloutAwaitsApproval
    expr: sum by (namespace, template_namespace) (eskadra_rollouts{$OWN, phase="WaitingForApproval"}) > 0
    for: 1m
    labels: {severity: info}
    annotations:
      summary: "{{ $value }} rollouts in {{ $labels.template_namespace }} wait for approval."
      description: On the hub, `kubectl get rb` in that namespace shows which. Approve with `eskadra rollout approve`.
  - alert: EskadraRolloutHasFailed
    expr: sum by (namespace, template_namespace) (eskadra_rollouts{$OWN, phase=~"Failed|RolledBack"}) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} rollouts in {{ $labels.template_namespace }} have failed or were rolled back."
      description: On the hub, `eskadra status` gives the cause of each.
  - alert: EskadraKeepsFailing
    expr: sum by (namespace, queue) (rate(eskadra_reconciles_total{$OWN, outcome="error"}[5m])) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Something in the {{ $labels.queue }} queue has been failing for half an hour.
      description: On the hub, `kubectl get rb -A -o wide` shows what is not applied, and why.
  - alert: EskadraCannotWatchTheHub
    expr: sum by (namespace) (rate(eskadra_watch_errors_total{$OWN, server="hub"}[5m])) > 0
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: Eskadra cannot follow changes on the hub.
      description: It acts on the last state that it knew. The leader's log names the kind and the cause.
  - alert: EskadraIsBehind
    expr: min_over_time(sum by (namespace, queue) (eskadra_queue_depth{$OWN})[15m:1m]) > 100
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.queue }} queue has not drained for 15 minutes.
      description: Changes reach members late. Look at the load on the hub's API server and on the members'.
  - alert: EskadraCertificateExpires
    expr: min by (namespace, certificate) (eskadra_certificate_expiry_timestamp_seconds{$OWN}) - time() < 7 * 86400
    for: 1h
    labels: {severity: critical}
    annotations:
      summary: The hub's {{ $labels.certificate }} certificate expires within a week.
      description: If it is your own CA, renew it. Otherwise the log of $NAME-certs says why it is not renewed.
