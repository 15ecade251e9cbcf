# For `promtool test rules`. Each alert has a series that must fire it and a like one that must not.
rule_files: [../../examples/prometheus/alerts.yaml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="signalbox", instance="a"}', values: 1 0x30}
      - {series: 'up{job="signalbox", instance="b"}', values: 1x29 0}
      - {series: 'signalbox_ready{instance="a"}', values: 0x30}
      - {series: 'signalbox_ready{instance="b"}', values: 1x30}

      - {series: 'signalbox_fleet_disconnected{instance="a", node="lost"}', values: 0x20 1x10}
      - {series: 'signalbox_fleet_disconnected{instance="b", node="lost"}', values: 0x20 1x10}
      - {series: 'signalbox_fleet_disconnected{instance="a", node="restarting"}', values: 0x27 1x3}
      - {series: 'signalbox_fleet_problem{instance="a", node="lost", kind="disconnected"}', values: 2x30}
      - {series: 'signalbox_fleet_problem{instance="a", node="below", kind="unreachable"}', values: 1x30}
      - {series: 'signalbox_fleet_problem{instance="a", node="shop", kind="tier"}', values: 2x30}
      - {series: 'signalbox_fleet_problem{instance="a", node="kiosk", kind="fallback"}', values: 1x30}

      - {series: 'signalbox_subscription_queued_events{instance="a", subscription="stuck"}', values: 0+100x30}
      - {series: 'signalbox_subscription_oldest_event_age_seconds{instance="a", subscription="stuck"}', values: 0+60x30}
      - {series: 'signalbox_subscription_queued_events{instance="a", subscription="draining"}', values: 9000-100x30}
      - {series: 'signalbox_subscription_oldest_event_age_seconds{instance="a", subscription="draining"}', values: 900x30}
      - {series: 'signalbox_subscription_queued_events{instance="a", subscription="busy"}', values: 0+100x30}
      - {series: 'signalbox_subscription_oldest_event_age_seconds{instance="a", subscription="busy"}', values: 2x30}
      - {series: 'signalbox_subscription_lagging{instance="a", subscription="level"}', values: 1x30}
      - {series: 'signalbox_subscription_lagging{instance="a", subscription="draining"}', values: 0x30}
      - {series: 'signalbox_subscription_queued_events{instance="a", subscription="bursty"}', values: 0+100x30}
      - {series: 'signalbox_subscription_oldest_event_age_seconds{instance="a", subscription="bursty"}', values: 400x30}
      - {series: 'signalbox_subscription_healthy{instance="a", subscription="bursty"}', values: 1x30}
      - {series: 'signalbox_subscription_denied{instance="a", subscription="shut-out"}', values: 1x30}
      - {series: 'signalbox_subscription_stalled{instance="a", subscription="hung"}', values: 0x20 1x3 0x6}
      - {series: 'signalbox_subscription_retrying{instance="a", subscription="hung"}', values: 0x24 1x5}
      - {series: 'signalbox_subscription_retrying{instance="a", subscription="restarted"}', values: 0x27 1x2}
      - {series: 'signalbox_link_queued_events{instance="a", link="thin"}', values: 0+100x30}
      - {series: 'signalbox_link_oldest_event_age_seconds{instance="a", link="thin"}', values: 0+30x30}
      - {series: 'signalbox_link_queued_events{instance="a", link="busy"}', values: 0+100x30}
      - {series: 'signalbox_link_oldest_event_age_seconds{instance="a", link="busy"}', values: 2x30}

      - {series: 'signalbox_disk_pinned_bytes{instance="high"}', values: 800x30}
      - {series: 'signalbox_disk_pinned_bytes{instance="rising"}', values: 0+5x30}
      - {series: 'signalbox_disk_pinned_bytes{instance="slow"}', values: 100+1x30}
      - {series: 'signalbox_disk_pinned_bytes{instance="crowded"}', values: 0x30}
      - {series: 'signalbox_disk_limit_bytes{instance="crowded"}', values: 1000-10x30}
      - {series: 'signalbox_disk_limit_bytes{instance="high"}', values: 1000x30}
      - {series: 'signalbox_disk_limit_bytes{instance="rising"}', values: 1000x30}
      - {series: 'signalbox_disk_limit_bytes{instance="slow"}', values: 1000x30}
      - {series: 'signalbox_topic_pinned_bytes{instance="a", topic="auth"}', values: 800x30}
      - {series: 'signalbox_topic_pinned_bytes{instance="a", topic="door"}', values: 700x30}
      - {series: 'signalbox_topic_quota_bytes{instance="a", topic="auth"}', values: 1000x30}
      - {series: 'signalbox_topic_quota_bytes{instance="a", topic="door"}', values: 1000x30}

      - {series: 'signalbox_subscription_dead_letters{instance="a", subscription="siem"}', values: 0x10 3x20}
      - {series: 'signalbox_subscription_dead_letters{instance="a", subscription="fixed"}', values: 3x20 0x10}
      - {series: 'signalbox_link_dead_letters{instance="a", link="_uplink"}', values: 2x30}
      - {series: 'signalbox_subscription_dropped_events_total{instance="a", subscription="long-ago"}', values: 0 9x30}
      - {series: 'signalbox_link_dropped_events_total{instance="a", link="thin"}', values: 0x25 9x5}

      - {series: 'signalbox_certificate_expiry_timestamp_seconds{instance="a", file="a.pem"}', values: 1000000x30}
      - {series: 'signalbox_certificate_expiry_timestamp_seconds{instance="a", file="ca.pem"}', values: 2000000x30}
      - {series: 'signalbox_token_expiring{instance="a", holder="node:north"}', values: 1x30}
      - {series: 'signalbox_token_expiring{instance="b", holder="node:north"}', values: 1x30}
      - {series: 'signalbox_token_expiring{instance="a", holder="principal:sshd"}', values: 0x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: SignalboxNodeDown
        exp_alerts:
          - exp_labels: {severity: critical, job: signalbox, instance: a}
            exp_annotations: {summary: a does not answer}
      - eval_time: 30m
        alertname: SignalboxNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a is refusing publishers}
      - eval_time: 30m
        alertname: SignalboxSiteSilent
        exp_alerts:
          - exp_labels: {severity: critical, node: lost}
            exp_annotations: {summary: lost is disconnected from its parent}
      - eval_time: 30m
        alertname: SignalboxSiteFailing
        exp_alerts:
          - exp_labels: {severity: critical, node: shop, kind: tier}
            exp_annotations: {summary: "shop has a critical problem: tier"}
      - eval_time: 30m
        alertname: SignalboxSiteNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, node: kiosk, kind: fallback}
            exp_annotations: {summary: "kiosk has a problem: fallback"}
      - eval_time: 30m
        alertname: SignalboxSubscriptionFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, subscription: shut-out}
            exp_annotations: {summary: shut-out on a is not getting its events}
          - exp_labels: {severity: warning, instance: a, subscription: hung}
            exp_annotations: {summary: hung on a is not getting its events}
      - eval_time: 30m
        alertname: SignalboxBacklogGrowing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, subscription: level}
            exp_annotations: {summary: level on a is falling behind}
          - exp_labels: {severity: warning, instance: a, subscription: stuck}
            exp_annotations: {summary: stuck on a is falling behind}
      - eval_time: 30m
        alertname: SignalboxLinkBacklogGrowing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, link: thin}
            exp_annotations: {summary: the link thin of a is falling behind}
      - eval_time: 30m
        alertname: SignalboxDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, instance: crowded}
            exp_annotations: {summary: crowded is running out of space for undelivered events}
          - exp_labels: {severity: warning, instance: high}
            exp_annotations: {summary: high is running out of space for undelivered events}
          - exp_labels: {severity: warning, instance: rising}
            exp_annotations: {summary: rising is running out of space for undelivered events}
      - eval_time: 30m
        alertname: SignalboxQuotaFilling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, topic: auth}
            exp_annotations: {summary: auth on a is near its quota}
      - eval_time: 30m
        alertname: SignalboxDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, subscription: siem}
            exp_annotations: {summary: siem on a has 3 dead letters}
          - exp_labels: {severity: warning, instance: a, link: _uplink}
            exp_annotations: {summary: _uplink on a has 2 dead letters}
      - eval_time: 30m
        alertname: SignalboxEventsDropped
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, link: thin}
            exp_annotations: {summary: thin on a has lost events}
      - eval_time: 30m
        alertname: SignalboxCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, file: a.pem}
            exp_annotations: {summary: a.pem on a ends within 14 days}
      - eval_time: 30m
        alertname: SignalboxTokenExpiring
        exp_alerts:
          - exp_labels: {severity: warning, holder: "node:north"}
            exp_annotations: {summary: "the token of node:north is about to expire, or has"}

  - interval: 5m
    input_series:
      - {series: 'signalbox_inlet_accepted_events_total{instance="a", inlet="stopped"}', values: 0+100x6 600x18}
      - {series: 'signalbox_inlet_accepted_events_total{instance="a", inlet="steady"}', values: 0+100x24}
      - {series: 'signalbox_inlet_accepted_events_total{instance="a", inlet="rare"}', values: 0 1x24}
      - {series: 'signalbox_link_received_events_total{instance="a", link="idle"}', values: 0+100x6 600x18}
      - {series: 'signalbox_link_received_events_total{instance="a", link="steady"}', values: 0+100x24}
      - {series: 'signalbox_link_received_events_total{instance="a", link="lost"}', values: 0+100x6 600x18}
      - {series: 'signalbox_link_up{instance="a", link="idle"}', values: 1x24}
      - {series: 'signalbox_link_up{instance="a", link="steady"}', values: 1x24}
      - {series: 'signalbox_link_up{instance="a", link="lost"}', values: 1x6 0x18}
    alert_rule_test:
      - eval_time: 2h
        alertname: SignalboxSiteIdle
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, link: idle}
            exp_annotations: {summary: a has had no event from idle for an hour}
      - eval_time: 2h
        alertname: SignalboxInletSilent
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, inlet: stopped}
            exp_annotations: {summary: stopped on a has had no event for an hour}

  - interval: 1m
    input_series:
      - {series: 'signalbox_topic_silent_senders{instance="a", topic="firewall"}', values: 0 2x2}
      - {series: 'signalbox_topic_silent_senders{instance="a", topic="returned"}', values: 1 0x2}
      - {series: 'signalbox_topic_untracked_events_total{instance="a", topic="flooded"}', values: 0+9x3}
      - {series: 'signalbox_topic_untracked_events_total{instance="a", topic="tidied"}', values: 9x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: SignalboxSenderSilent
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, topic: firewall}
            exp_annotations: {summary: 2 senders of firewall on a are silent}
      - eval_time: 2m
        alertname: SignalboxSendersUntracked
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, topic: flooded}
            exp_annotations: {summary: a has too many senders to track those of flooded}

  - interval: 1m
    input_series:
      - {series: 'signalbox_returned_tokens{instance="a"}', values: 1x2}
      - {series: 'signalbox_returned_tokens{instance="b"}', values: 0x2}
      - {series: 'signalbox_unsupported_entities{instance="a"}', values: 0x2}
      - {series: 'signalbox_unsupported_entities{instance="b"}', values: 2x2}
    alert_rule_test:
      - eval_time: 1m
        alertname: SignalboxRevokedTokenReturned
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a reports a revoked token that the restored root honours}
      - eval_time: 1m
        alertname: SignalboxUpgradeNeeded
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: b must be upgraded for 2 of its entities}
