# Example rules for Prometheus, which scrapes gale ui as the job "gale". Fit the thresholds to your topologies.
groups:
  - name: gale
    rules:
      - alert: GaleDaemonDown
        expr: up{job="gale"} == 0 or gale_daemon_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is down or not ready"}
      - alert: GaleNoLeader
        expr: gale_cluster_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No Nimbus leads; workers run on, but none is moved"}
      - alert: GaleTopologyCritical
        expr: gale_topology_problem == 2
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.topology }} is CRITICAL ({{ $labels.problem }}); see gale health"}
      - alert: GaleTopologyUnwell
        expr: gale_topology_condition > 0 and gale_topology_condition != 2 and on (instance) gale_cluster_up == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topology }} has a warning, or its condition is unknown; see gale health"}
      - alert: GaleHistoryNotKept
        expr: gale_history_kept == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot write its history; its Alerts page says why"}
      - alert: GaleSupervisorLost
        expr: gale_supervisors < max_over_time(gale_supervisors[1h])
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Only {{ $value }} supervisors are left"}
      - alert: GaleWorkersMissing
        expr: gale_topology_workers_missing > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.topology }} lacks {{ $value }} workers"}
      - alert: GaleCrashLoop
        expr: |
          sum by (topology) (increase(gale_worker_exits_total[10m])) > 3
            or sum by (topology) (increase(gale_task_restarts_total[10m])) > 3
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.topology }} keeps restarting; see gale get-errors"}
      - alert: GaleTuplesFail
        expr: |
          sum by (topology) (rate(gale_failed_total{kind="spout"}[5m]) + rate(gale_timed_out_total{kind="spout"}[5m]))
            / sum by (topology) (rate(gale_emitted_total{kind="spout"}[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topology }} fails {{ $value | humanizePercentage }} of its tuples"}
      - alert: GaleBoltRetries
        expr: |
          sum by (topology, component) (rate(gale_failed_total{kind="bolt"}[5m]))
            / sum by (topology, component) (rate(gale_executed_total{kind="bolt"}[5m])) > 0.01
            and on (topology) gale_checkpoint_age_seconds
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topology }}/{{ $labels.component }} fails {{ $value | humanizePercentage }} of its tuples; see gale get-errors"}
      - alert: GaleDeadLetters
        expr: |
          gale_user_metric{name="dead_letters"} > 0
            unless gale_user_metric{name="dead_letters"} == gale_user_metric{name="dead_letters"} offset 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topology }}/{{ $labels.component }} has set records aside; see gale dead-letters"}
      - alert: GaleSlow
        expr: histogram_quantile(0.99, sum by (topology, le) (rate(gale_latency_seconds_bucket{kind="spout"}[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topology }} takes {{ $value | humanizeDuration }} at p99; see gale doctor"}
      - alert: GaleLagGrows
        expr: gale_spout_lag > 100000 and deriv(gale_spout_lag[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topology }}/{{ $labels.component }} falls behind its source; see gale doctor"}
      - alert: GaleCheckpointOld
        expr: gale_checkpoint_age_seconds > 600 and on (topology) gale_topology_active == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.topology }} has had no checkpoint for {{ $value | humanizeDuration }}"}
      - alert: GaleWatermarkStuck
        expr: time() - gale_watermark_timestamp_seconds > 900 and on (topology) gale_topology_active == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Event time at {{ $labels.topology }}/{{ $labels.component }} is {{ $value | humanizeDuration }} behind"}
