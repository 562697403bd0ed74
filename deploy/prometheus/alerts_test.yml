# Each case lists all the alerts that fire at a time, so it also shows that the others do not.
rule_files: [alerts.yml]

tests:
  - name: a service that stops answering, and one that is gone from discovery
    interval: 1m
    input_series:
      - {series: 'up{job="hookline-registry",instance="a"}', values: 1x20}
      - {series: 'up{job="hookline-fanout",instance="b"}', values: 1x4 0x15}
      - {series: 'up{job="hookline-dispatcher",instance="c"}', values: 1x4 stale}
    promql_expr_test:
      - {expr: &all 'count by (alertname, job, instance, stage) (ALERTS{alertstate="firing"})', eval_time: 6m}
      - expr: *all
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="HooklineServiceDown",job="hookline-fanout"}', value: 1}
          - {labels: '{alertname="HooklineServiceDown",job="hookline-dispatcher"}', value: 1}

  - name: a whole service that is not ready, and single replicas of others
    interval: 1m
    input_series:
      - &registry {series: 'up{job="hookline-registry",instance="a"}', values: 1x60}
      - &fanout {series: 'up{job="hookline-fanout",instance="b"}', values: 1x60}
      - &dispatcher {series: 'up{job="hookline-dispatcher",instance="c"}', values: 1x60}
      - {series: 'hookline_ready{job="hookline-registry",instance="a"}', values: 0x20}
      - {series: 'hookline_ready{job="hookline-fanout",instance="b"}', values: 1x20}
      - {series: 'hookline_ready{job="hookline-fanout",instance="b2"}', values: 0x20}
      - {series: 'hookline_ready{job="hookline-dispatcher",instance="c"}', values: 1x20}
      - {series: 'up{job="hookline-dispatcher",instance="c2"}', values: 0x20}
    promql_expr_test:
      - {expr: *all, eval_time: 1m}
      - expr: *all
        eval_time: 9m
        exp_samples: [{labels: '{alertname="HooklineNotReady",job="hookline-registry"}', value: 1}]
      - expr: *all
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="HooklineNotReady",job="hookline-registry"}', value: 1}
          - {labels: '{alertname="HooklineReplicaNotReady",job="hookline-fanout",instance="b2"}', value: 1}
          - {labels: '{alertname="HooklineReplicaNotReady",job="hookline-dispatcher",instance="c2"}', value: 1}

  - name: stages that stall, and one with a short spike
    interval: 1m
    input_series:
      - *registry
      - *fanout
      - *dispatcher
      - {series: 'hookline_stage_lag_seconds{stage="fanout",instance="a"}', values: 0+60x20}
      - {series: 'hookline_stage_lag_seconds{stage="fanout",instance="a2"}', values: 0+60x20}
      - {series: 'hookline_stage_lag_seconds{stage="dispatcher"}', values: 0 0 0 90 90 0x15}
      - {series: 'hookline_stage_lag_seconds{stage="history"}', values: 0+60x20}
    promql_expr_test:
      - {expr: *all, eval_time: 3m}
      - expr: *all
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="HooklineDeliveryLagging",stage="fanout"}', value: 1}
          - {labels: '{alertname="HooklineHistoryLagging"}', value: 1}
    alert_rule_test:
      - alertname: HooklineDeliveryLagging
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, stage: fanout}
            exp_annotations: {summary: The fanout stage is 4m 0s behind., runbook: "docs/runbook.md#hooklinedeliverylagging"}

  - name: storage, which two registries report, and a stream that may be full
    interval: 1m
    input_series:
      - *registry
      - *fanout
      - *dispatcher
      - {series: 'hookline_storage_limit_bytes{stream="HOOKLINE_EVENTS"}', values: 100x30}
      - {series: 'hookline_storage_used_bytes{stream="HOOKLINE_EVENTS"}', values: 50x10 80x20}
      - {series: 'hookline_storage_limit_bytes{stream="HOOKLINE_NOTICES"}', values: 100x30}
      - {series: 'hookline_storage_used_bytes{stream="HOOKLINE_NOTICES"}', values: 100x30}
      - {series: 'hookline_storage_used_bytes{stream="HOOKLINE_PARKED",instance="a"}', values: 8000000000x30}
      - {series: 'hookline_storage_used_bytes{stream="HOOKLINE_PARKED",instance="a2"}', values: 8000000000x30}
      - {series: 'hookline_storage_used_bytes{stream="HOOKLINE_WAITING",instance="a"}', values: 0x10 6000000000x20}
    promql_expr_test:
      - {expr: *all, eval_time: 10m}
      - expr: *all
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="HooklineEventStorageFilling"}', value: 1}
          - {labels: '{alertname="HooklineBacklogLarge"}', value: 1}

  - name: one receiver is down, and then many are
    interval: 1m
    input_series:
      - *registry
      - *fanout
      - *dispatcher
      - {series: 'hookline_attempts_total{outcome="succeeded"}', values: 0+10x60}
      - {series: 'hookline_attempts_total{outcome="retry"}', values: 0+90x60}
      - {series: hookline_webhooks_failing, values: 1x20 12x40}
    promql_expr_test:
      - {expr: *all, eval_time: 14m}
      - expr: *all
        eval_time: 20m
        exp_samples: [{labels: '{alertname="HooklineWebhooksFailing"}', value: 1}]
      - expr: *all
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="HooklineWebhooksFailing"}', value: 1}
          - {labels: '{alertname="HooklineMostAttemptsFail"}', value: 1}

  - name: one dead letter of each kind, and then a restart
    interval: 1m
    input_series:
      - *registry
      - *fanout
      - *dispatcher
      - {series: 'hookline_attempts_total{outcome="dead"}', values: 0x5 1x20 0x20}
      - {series: hookline_events_unreadable_total, values: 0x5 1x20 0x20}
    promql_expr_test:
      - {expr: *all, eval_time: 5m}
      - expr: *all
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="HooklineDeadLetters"}', value: 1}
          - {labels: '{alertname="HooklineUnreadableEvents"}', value: 1}
      - {expr: *all, eval_time: 30m}

  - name: certificates with 14 days and 10 minutes left, and a previous one that has expired
    interval: 1m
    input_series:
      - *registry
      - *fanout
      - *dispatcher
      - {series: 'hookline_platform_certificate_expiry_seconds{certificate="current"}', values: 1210200x20}
      - {series: 'hookline_platform_certificate_expiry_seconds{certificate="previous"}', values: 0x20}
      - {series: hookline_webhook_certificate_expiry_seconds, values: 1210200x20}
    promql_expr_test:
      - {expr: *all, eval_time: 10m}
      - expr: *all
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="HooklinePlatformCertificateExpiring"}', value: 1}
          - {labels: '{alertname="HooklineWebhookCertificateExpiring"}', value: 1}
