# Samples traces for the backend. The cost pipeline forks before the sampler, so otel-cpt sees every call,
# and strips content from its own copy only. Run from the directory that holds collector_config/:
#   otel-cpt serve --grpc 127.0.0.1:14317 --http 127.0.0.1:14318
#   BACKEND_ENDPOINT=https://backend.example:4318 otelcol-cpt --config collector_config/tail-sampling.yaml
receivers:
  otlp:
    protocols:
      # A batch of spans with prompts exceeds the default limits, and is not sent again once refused.
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-127.0.0.1:4317}
        max_recv_msg_size_mib: 64
      http:
        endpoint: ${env:COLLECTOR_HTTP:-127.0.0.1:4318}
        max_request_body_size: 67108864

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 4096
  transform/strip: ${file:collector_config/processors/strip-content.yaml}
  tail_sampling:
    # Counted from a trace's first span. The verdict is on its last, so this must outlast an attempt.
    decision_wait: ${env:DECISION_WAIT:-5m}
    policies:
      - name: errors
        type: status_code
        status_code: {status_codes: [ERROR]}
      - name: failed-attempts
        type: string_attribute
        string_attribute: {key: cpt.outcome, values: [fail]}
      - name: the-rest
        type: probabilistic
        probabilistic:
          sampling_percentage: ${env:SAMPLE_PERCENT:-10}

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
  otlp_http/cpt:
    endpoint: ${env:CPT_ENDPOINT:-http://127.0.0.1:14318}
    headers:
      Authorization: Bearer ${env:OTEL_CPT_SEND_TOKEN:-none}
    retry_on_failure:
      max_elapsed_time: 0 # The default drops a batch after five minutes.
    sending_queue:
      sizer: bytes
      queue_size: 268435456
      batch:
        min_size: 1048576
        max_size: 62914560 # otel-cpt accepts 64 MiB.

service:
  pipelines:
    traces/cost:
      receivers: [otlp]
      processors: [memory_limiter, transform/strip]
      exporters: [otlp_http/cpt]
    logs/cost:
      receivers: [otlp]
      processors: [memory_limiter, transform/strip]
      exporters: [otlp_http/cpt]
    traces/backend:
      receivers: [otlp]
      processors: [memory_limiter, tail_sampling]
      exporters: [otlp_http/backend]
    logs/backend:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/backend]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/backend, otlp_http/cpt]
