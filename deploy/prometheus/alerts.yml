# For one installation, scraped as the jobs hookline-registry, hookline-fanout and hookline-dispatcher.
# Every registry reports the same gauges, hence max().
groups:
  - name: hookline
    rules:
      - alert: HooklineServiceDown
        expr: |
          max by (job) (up{job=~"hookline-.*"}) == 0
          or absent(up{job="hookline-registry"}) or absent(up{job="hookline-fanout"}) or absent(up{job="hookline-dispatcher"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} is running.
          runbook: docs/runbook.md#hooklineservicedown

      - alert: HooklineNotReady
        expr: max by (job) (hookline_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} is ready. Its /readyz says why.
          runbook: docs/runbook.md#hooklinenotready

      - alert: HooklineReplicaNotReady
        expr: |
          (min by (job, instance) (hookline_ready) == 0 or min by (job, instance) (up{job=~"hookline-.*"}) == 0)
          and on (job) max by (job) (hookline_ready) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.instance }} of {{ $labels.job }} is down or not ready.
          runbook: docs/runbook.md#hooklinereplicanotready

      - alert: HooklineDeliveryLagging
        expr: max by (stage) (hookline_stage_lag_seconds{stage=~"fanout|dispatcher"}) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.stage }} stage is {{ $value | humanizeDuration }} behind.
          runbook: docs/runbook.md#hooklinedeliverylagging

      - alert: HooklineHistoryLagging
        expr: max(hookline_stage_lag_seconds{stage="history"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: History is {{ $value | humanizeDuration }} behind.
          runbook: docs/runbook.md#hooklinehistorylagging

      # Up to half is normal, since events are kept for the duplicate window while there is that much room.
      - alert: HooklineEventStorageFilling
        expr: max(hookline_storage_used_bytes{stream="HOOKLINE_EVENTS"} / hookline_storage_limit_bytes) > 0.75
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The events stream is {{ $value | humanizePercentage }} full. When it is full, publishing is refused.
          runbook: docs/runbook.md#hooklineeventstoragefilling

      # 12 GiB is three quarters of the default --backlog-max-bytes.
      - alert: HooklineBacklogLarge
        expr: sum(max by (stream) (hookline_storage_used_bytes{stream=~"HOOKLINE_(DELIVERIES|WAITING|PARKED)"})) > 12 * 2^30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Unfinished deliveries take {{ $value | humanize1024 }}B. At --backlog-max-bytes, fan-out pauses.
          runbook: docs/runbook.md#hooklinebackloglarge

      # The last line keeps one broken receiver of a quiet installation from counting as most.
      - alert: HooklineMostAttemptsFail
        expr: |
          sum(rate(hookline_attempts_total{outcome!="succeeded"}[5m])) / sum(rate(hookline_attempts_total[5m])) > 0.5
          and max(hookline_webhooks_failing) >= 5
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of attempts fail, at several webhooks."
          runbook: docs/runbook.md#hooklinemostattemptsfail

      - alert: HooklineWebhooksFailing
        expr: max(hookline_webhooks_failing) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Failing webhooks: {{ $value }}. Their deliveries are being retried."
          runbook: docs/runbook.md#hooklinewebhooksfailing

      - alert: HooklineDeadLetters
        expr: sum(increase(hookline_attempts_total{outcome="dead"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Deliveries have run out of attempts, and wait for a replay.
          runbook: docs/runbook.md#hooklinedeadletters

      - alert: HooklineUnreadableEvents
        expr: sum(increase(hookline_events_unreadable_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A producer publishes messages that cannot be read, or that name an unknown tenant.
          runbook: docs/runbook.md#hooklineunreadableevents

      - alert: HooklinePlatformCertificateExpiring
        expr: min(hookline_platform_certificate_expiry_seconds{certificate="current"}) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The platform's client certificate has less than 14 days left.
          runbook: docs/runbook.md#hooklineplatformcertificateexpiring

      - alert: HooklineWebhookCertificateExpiring
        expr: min(hookline_webhook_certificate_expiry_seconds) - time() < 14 * 86400
        labels: {severity: info}
        annotations:
          summary: A webhook's own client certificate has less than 14 days left.
          runbook: docs/runbook.md#hooklinewebhookcertificateexpiring
