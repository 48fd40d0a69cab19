# The Collector of compose.yaml. It has no TLS or token, because its ports are published on loopback only.
# For agents on other hosts, use collector_config/gateway.yaml.
extensions:
  file_storage:
    directory: /queue
    fsync: true
    compaction: {directory: /queue, on_rebound: true}

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317", max_recv_msg_size_mib: 64}
      http: {endpoint: "0.0.0.0:4318", max_request_body_size: 67108864}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  transform/strip: ${file:collector_config/processors/strip-content.yaml}

exporters:
  otlp_http/cpt:
    endpoint: http://otel-cpt:4318
    headers:
      Authorization: Bearer ${env:OTEL_CPT_SEND_TOKEN}
    retry_on_failure: {max_elapsed_time: 0}
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 4294967296
      batch: {min_size: 1048576, max_size: 62914560}

service:
  extensions: [file_storage]
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, transform/strip], exporters: [otlp_http/cpt]}
    logs: {receivers: [otlp], processors: [memory_limiter, transform/strip], exporters: [otlp_http/cpt]}
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http/cpt]}
