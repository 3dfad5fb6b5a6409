# Prometheus rules. The replicas of one scheduler must share a `job`. docs/operations.md says what to do.
groups:
  - name: eqclass
    rules:
      - alert: EqclassAbsent
        expr: absent(eqclass_synced)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No eqclass replica can be scraped, so its scheduler may be placing nothing.
      - alert: EqclassNoReadyLeader
        expr: sum by (job) (eqclass_leading * eqclass_synced) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} is both leading and in sync, so no pod is placed.
      - alert: EqclassAuditMismatch
        expr: increase(eqclass_audit_mismatches_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: On {{ $labels.instance }}, a cached answer differed from a fresh one.
      - alert: EqclassSeveralLeaders
        expr: sum by (job) (eqclass_leading) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Several replicas of {{ $labels.job }} write to pods.
      - alert: EqclassNoStandby
        expr: sum by (job) (eqclass_synced) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Only one replica of {{ $labels.job }} is ready.
      - alert: EqclassLosingSync
        expr: avg_over_time(eqclass_synced[30m]) < 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is out of sync for over a tenth of the time."
      - alert: EqclassWatchLagging
        expr: avg_over_time(eqclass_watch_age_seconds[10m]) > 7
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sees the cluster late, and is close to turning unready."
      - alert: EqclassSlowAnswers
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (
            rate(eqclass_verb_duration_seconds_bucket{verb=~"place|filter"}[5m])
          )) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 100 ms for one pod in a hundred."
      - alert: EqclassBindsNotLanding
        expr: eqclass_assumed_pods > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pods that {{ $labels.instance }} placed are not bound yet."
      - alert: EqclassApiDenied
        expr: sum by (job, instance) (rate(eqclass_api_requests_total{code=~"401|403"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server refuses {{ $labels.instance }} its credentials or a right.
      - alert: EqclassApiErrors
        expr: |
          sum by (job, instance) (rate(eqclass_api_requests_total{code=~"0|429|5.."}[5m]))
            / sum by (job, instance) (rate(eqclass_api_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5 % of the API requests of {{ $labels.instance }} fail or are throttled.
      - alert: EqclassSchedulerRefused
        expr: sum by (job, instance, reason) (rate(eqclass_requests_refused_total{port="listen"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses calls on the scheduler's port: {{ $labels.reason }}."
      - alert: EqclassRuleFailing
        expr: rate(eqclass_rule_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The rule {{ $labels.rule }} keeps failing on {{ $labels.instance }}.
      - alert: EqclassConfigRefused
        expr: eqclass_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on an old config, and would not start on the present one."
      - alert: EqclassCredentialsRefused
        expr: eqclass_credentials_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load its new certificate or token file."
      - alert: EqclassCacheTooSmall
        expr: |
          rate(eqclass_misses_total[15m]) > rate(eqclass_hits_total[15m])
            and rate(eqclass_evicted_classes_total[15m]) > 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: On {{ $labels.instance }}, classes are pushed out of the cache and most pods miss.
      - alert: EqclassUnknownPodField
        expr: increase(eqclass_unknown_spec_fields_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: Pods have a spec field that {{ $labels.instance }} does not evaluate.
