# Prometheus alert rules for coupond. docs/monitoring.md says what to do about each.
#
# Every instance reports the figures that the deployment shares (backlog, dead
# letters, closed gates, Kafka lag, the hold), so those rules drop the instance label and
# fire once. CoupondInstanceDown expects the scrape job to be named coupond.
groups:
  - name: coupond
    rules:
      - alert: CoupondInstanceDown
        expr: up{job="coupond"} == 0 or absent(up{job="coupond"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape coupond {{ $labels.instance }}

      - alert: CoupondServerDown
        expr: min without (instance) (coupond_server_up) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: An instance of coupond cannot reach its {{ $labels.server }} server

      - alert: CoupondOnHold
        expr: max without (instance) (coupond_hold) > 0
        labels: {severity: critical}
        annotations:
          summary: Wins may be lost, and nothing is sold until an operator resumes

      - alert: CoupondClaimsFailing
        expr: |
          sum without (instance, outcome) (rate(coupond_claims_total{outcome=~"UNAVAILABLE|OUTCOME_UNKNOWN|RECOVERING|QUEUE_FULL"}[1m]))
            / sum without (instance, outcome) (rate(coupond_claims_total[1m])) > 0.01
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of claims get a 503'

      - alert: CoupondGateClosed
        expr: max without (instance) (coupond_closed_gates) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} coupons refuse claims until a recovery ends'

      - alert: CoupondWinsUnwritten
        expr: max without (instance) (coupond_oldest_unwritten_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A win has waited {{ $value | humanizeDuration }} for its row

      - alert: CoupondDeadLetters
        expr: max without (instance) (coupond_dead_letters) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} dead letters wait for an operator'

      - alert: CoupondQueueFilling
        expr: coupond_queue_depth / coupond_queue_capacity > 0.8
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: The queue of {{ $labels.instance }} is {{ $value | humanizePercentage }} full

      - alert: CoupondClaimsSlow
        expr: |
          histogram_quantile(0.99, sum without (instance, outcome) (rate(coupond_claim_duration_seconds_bucket[1m]))) > 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: One claim in a hundred takes over {{ $value | humanizeDuration }}

      - alert: CoupondKafkaLagging
        expr: max without (instance) (coupond_kafka_lag) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Kafka's group is {{ $value }} messages behind

      - alert: CoupondRecoveriesFailing
        expr: sum without (instance) (increase(coupond_recoveries_total{result="failed"}[10m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Attempts to open a gate keep failing

      - alert: CoupondSweeperWriting
        expr: sum without (instance) (increase(coupond_swept_issuances_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The sweeper wrote issuances that the queue did not deliver
