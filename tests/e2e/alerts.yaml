# For `promtool test rules`, beside the chart's rules as rules.yaml.
rule_files: [rules.yaml]
tests:
- name: a quiet fleet, with a short outage of a member and a move that ends
  interval: 1m
  input_series:
  - series: eskadra_leader{namespace="eskadra-system", service="eskadra-metrics", container="hub"}
    values: 1+0x60
  - series: eskadra_member_ready{namespace="eskadra-system", service="eskadra-metrics", member="east"}
    values: 1 0 0 1+0x57
  - series: eskadra_troubled_templates{namespace="eskadra-system", service="eskadra-metrics", trouble="Moving", template="Deployment/web"}
    values: 1+0x10 stale
  promql_expr_test:
  - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
    eval_time: 1h
    exp_samples: []

- name: an outage counts on through a change of the leader
  interval: 1m
  input_series:
  - series: eskadra_member_ready{namespace="eskadra-system", service="eskadra-metrics", pod="a", member="east"}
    values: 1 0 stale
  - series: eskadra_member_ready{namespace="eskadra-system", service="eskadra-metrics", pod="b", member="east"}
    values: _ _ 0+0x5
  alert_rule_test:
  - {alertname: EskadraMemberNotReady, eval_time: 2m, exp_alerts: []}
  - alertname: EskadraMemberNotReady
    eval_time: 3m
    exp_alerts:
    - exp_labels: {severity: warning, namespace: eskadra-system, member: east}
      exp_annotations:
        summary: The member east is not Ready.
        description: On the hub, `kubectl get mcl east -o wide` gives the cause.
        runbook_url: docs/tasks/fail-over-or-drain.md

- name: every other alert fires in its time
  interval: 1m
  input_series:
  - series: eskadra_leader{namespace="eskadra-system", service="eskadra-metrics", container="hub"}
    values: 0+0x70
  - series: eskadra_eviction_paused{namespace="eskadra-system", service="eskadra-metrics"}
    values: 1+0x70
  - series: eskadra_reconciles_total{namespace="eskadra-system", service="eskadra-metrics", queue="template", outcome="error"}
    values: 0+2x70
  - series: eskadra_watch_errors_total{namespace="eskadra-system", service="eskadra-metrics", server="hub"}
    values: 0+2x70
  - series: eskadra_queue_depth{namespace="eskadra-system", service="eskadra-metrics", queue="template"}
    values: 500+0x70
  - series: eskadra_certificate_expiry_timestamp_seconds{namespace="eskadra-system", service="eskadra-metrics", certificate="ca"}
    values: 86400+0x70
  - series: eskadra_troubled_templates{namespace="eskadra-system", service="eskadra-metrics", trouble="DeliveryFailed"}
    values: 1+0x70
  - series: eskadra_troubled_templates{namespace="eskadra-system", service="eskadra-metrics", trouble="Unschedulable"}
    values: 1+0x70
  - series: eskadra_troubled_templates{namespace="eskadra-system", service="eskadra-metrics", trouble="MoveHeld"}
    values: 1+0x70
  - series: eskadra_troubled_templates{namespace="eskadra-system", service="eskadra-metrics", trouble="Moving"}
    values: 1+0x70
  - series: eskadra_troubled_templates{namespace="eskadra-system", service="eskadra-metrics", trouble="WaitingForApproval"}
    values: 1+0x70
  - series: eskadra_troubled_templates{namespace="eskadra-system", service="eskadra-metrics", trouble="RolloutFailed"}
    values: 1+0x70
  promql_expr_test:
  - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 1m, exp_samples: [{value: 2}]}   # the two of rollouts
  - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 2m, exp_samples: [{value: 3}]}   # paused eviction
  - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 6m, exp_samples: [{value: 7}]}   # no leader, failed delivery, a held move, a backlog
  - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{value: 9}]}   # no cluster, failing watches
  - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 35m, exp_samples: [{value: 11}]}   # a slow move, failing reconciles
  - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 65m, exp_samples: [{value: 12}]}   # the certificate
