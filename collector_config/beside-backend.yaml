# Adds otel-cpt beside the backend that you already have. Both receive everything.
#   otel-cpt serve --grpc 127.0.0.1:14317 --http 127.0.0.1:14318
#   BACKEND_ENDPOINT=https://backend.example:4318 otelcol-cpt --config collector_config/beside-backend.yaml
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
    limit_mib: 2048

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
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/backend, otlp_http/cpt]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/backend, otlp_http/cpt]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/backend, otlp_http/cpt]
