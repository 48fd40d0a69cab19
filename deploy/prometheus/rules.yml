groups:
  # otel-cpt decides what is a regression. This rule only passes its decision on.
  - name: otel-cpt-alerts
    rules:
      - alert: OtelCpt
        # The gauge falls to 0 on recovery. Reading its last value keeps the alert firing while otel-cpt
        # cannot be scraped, and `min` lets a new instance resolve what an old one raised.
        expr: |
          min by (alert_id, kind, severity, task_type, config, environment) (
            last_over_time(cpt_alert_firing[1d])
          ) == 1
        annotations:
          summary: '{{ $labels.kind }} alert{{ with $labels.task_type }}: {{ . }}{{ end }}{{ with $labels.config }} / {{ . }}{{ end }}'
          description: >-
            {{ with printf "cpt_alert_extra_usd_per_day{alert_id=%q}" $labels.alert_id | query -}}
            About ${{ . | first | value | printf "%.2f" }} more a day.
            {{ with . | first | label "largest_part" }}Largest part: {{ . }}. {{ end }}{{ end -}}
            `otel-cpt alerts` gives the cause and example traces.

  - name: otel-cpt-health
    rules:
      - alert: OtelCptDown
        expr: up{job="otel-cpt"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: otel-cpt cannot be scraped, so cost is not being watched.

      - alert: OtelCptStoreFailing
        expr: cpt_store_writable == 0 or cpt_store_readable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: otel-cpt cannot use its store. Its log names the cause.

      - alert: OtelCptJobFailing
        # A job that rests between dear runs fails only now and then.
        expr: max_over_time(cpt_job_failing[10m]) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "otel-cpt's job {{ $labels.job_name }} keeps failing. Its log names the cause."

      - alert: OtelCptRefusingRequests
        expr: rate(cpt_receiver_refused_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "otel-cpt keeps refusing requests: {{ $labels.reason }}."

      - alert: OtelCptRejectingRecords
        expr: rate(cpt_receiver_rejected_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "otel-cpt keeps rejecting bad records among {{ $labels.signal }}; their cost is not counted."

      - alert: OtelCptHookFailing
        expr: cpt_outbox_oldest_age_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: "Hook {{ $labels.hook }} has left an alert undelivered for 15 minutes."
