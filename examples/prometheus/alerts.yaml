# Alerting rules for Signalbox. docs/guides/operations/runbook.md has a section for each.
# They expect the job to be called signalbox, as in prometheus.yaml.
groups:
  - name: signalbox
    rules:
      - alert: SignalboxNodeDown
        expr: up{job="signalbox"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: SignalboxNotReady
        expr: signalbox_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is refusing publishers"

      # The root's metrics cover every site in these three. Several nodes may report on one site.
      - alert: SignalboxSiteSilent
        expr: max by (node) (signalbox_fleet_disconnected) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is disconnected from its parent"

      - alert: SignalboxSiteFailing
        expr: max by (node, kind) (signalbox_fleet_problem{kind!="disconnected"}) == 2
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has a critical problem: {{ $labels.kind }}"

      - alert: SignalboxSiteNeedsAttention
        expr: max by (node, kind) (signalbox_fleet_problem{kind!="unreachable"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has a problem: {{ $labels.kind }}"

      # Connected, and usually busy, but sending nothing.
      - alert: SignalboxSiteIdle
        expr: increase(signalbox_link_received_events_total{link!="_uplink"}[1h]) == 0
          and increase(signalbox_link_received_events_total[1d]) > 100
          and signalbox_link_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had no event from {{ $labels.link }} for an hour"

      - alert: SignalboxInletSilent
        expr: increase(signalbox_inlet_accepted_events_total[1h]) == 0
          and increase(signalbox_inlet_accepted_events_total[1d]) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.inlet }} on {{ $labels.instance }} has had no event for an hour"

      # A pause is somebody's choice, so it is reported only once its backlog grows.
      - alert: SignalboxSubscriptionFailing
        expr: signalbox_subscription_retrying == 1 or signalbox_subscription_stalled == 1
          or signalbox_subscription_denied == 1 or signalbox_subscription_no_topic == 1
          or signalbox_subscription_suspended == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }} on {{ $labels.instance }} is not getting its events"

      # A burst that is draining is not reported, nor is a queue that is long but moves quickly.
      - alert: SignalboxBacklogGrowing
        expr: signalbox_subscription_lagging == 1
          or (deriv(signalbox_subscription_queued_events[10m]) > 0
              and signalbox_subscription_oldest_event_age_seconds > 300
              unless signalbox_subscription_healthy == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }} on {{ $labels.instance }} is falling behind"

      - alert: SignalboxLinkBacklogGrowing
        expr: deriv(signalbox_link_queued_events[10m]) > 0
          and signalbox_link_oldest_event_age_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "the link {{ $labels.link }} of {{ $labels.instance }} is falling behind"

      # Delivered events are evicted as needed, so only the pinned ones count. Publishers are
      # refused at nine tenths. The limit falls when something else fills the volume.
      - alert: SignalboxDiskFilling
        expr: signalbox_disk_pinned_bytes > 0.75 * signalbox_disk_limit_bytes
          or predict_linear(signalbox_disk_pinned_bytes[1h], 4 * 3600)
             > 0.9 * predict_linear(signalbox_disk_limit_bytes[1h], 4 * 3600)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running out of space for undelivered events"

      - alert: SignalboxQuotaFilling
        expr: signalbox_topic_pinned_bytes > 0.75 * signalbox_topic_quota_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topic }} on {{ $labels.instance }} is near its quota"

      - alert: SignalboxDeadLetters
        expr: signalbox_subscription_dead_letters > 0 or signalbox_link_dead_letters > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }}{{ $labels.link }} on {{ $labels.instance }} has {{ $value }} dead letters"

      - alert: SignalboxEventsDropped
        expr: increase(signalbox_subscription_dropped_events_total[10m]) > 0
          or increase(signalbox_link_dropped_events_total[10m]) > 0
          or increase(signalbox_inlet_dropped_events_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subscription }}{{ $labels.link }}{{ $labels.inlet }} on {{ $labels.instance }} has lost events"

      - alert: SignalboxSenderSilent
        expr: signalbox_topic_silent_senders > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} senders of {{ $labels.topic }} on {{ $labels.instance }} are silent"

      - alert: SignalboxSendersUntracked
        expr: increase(signalbox_topic_untracked_events_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has too many senders to track those of {{ $labels.topic }}"

      - alert: SignalboxCertificateExpiring
        expr: signalbox_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} on {{ $labels.instance }} ends within 14 days"

      - alert: SignalboxTokenExpiring
        # Several nodes may know of one token.
        expr: max by (holder) (signalbox_token_expiring) == 1
        labels: {severity: warning}
        annotations:
          summary: "the token of {{ $labels.holder }} is about to expire, or has"

      - alert: SignalboxRevokedTokenReturned
        expr: signalbox_returned_tokens > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reports a revoked token that the restored root honours"

      - alert: SignalboxUpgradeNeeded
        expr: signalbox_unsupported_entities > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} must be upgraded for {{ $value }} of its entities"
