# A gateway for other hosts: TLS and a token on both sides, and a queue on disk that outlives a crash of
# the Collector or of otel-cpt. Content is stripped before it reaches that disk.
# docs/collector.md lists the variables. Run from the directory that holds collector_config/:
#   otelcol-cpt --config collector_config/gateway.yaml
extensions:
  bearertokenauth/agents:
    token: ${env:GATEWAY_TOKEN}
  # Unlike a plain header, this stops start-up when the token is unset. Refused data would be dropped.
  bearertokenauth/cpt:
    token: ${env:OTEL_CPT_SEND_TOKEN}
  file_storage:
    directory: &queue ${env:QUEUE_DIR:-/var/lib/otelcol/queue}
    create_directory: true
    directory_permissions: "0700"
    fsync: true
    compaction:
      directory: *queue
      on_rebound: true # Gives the disk back after an outage.

receivers:
  otlp:
    protocols:
      # A batch of spans with prompts exceeds the default limits, and is not sent again once refused.
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-0.0.0.0:4317}
        max_recv_msg_size_mib: 64
        tls: &tls
          cert_file: ${env:GATEWAY_CERT}
          key_file: ${env:GATEWAY_KEY}
          reload_interval: 1h
        auth: {authenticator: bearertokenauth/agents}
      http:
        endpoint: ${env:COLLECTOR_HTTP:-0.0.0.0:4318}
        max_request_body_size: 67108864
        tls: *tls
        auth: {authenticator: bearertokenauth/agents}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 2048
  transform/strip: ${file:collector_config/processors/strip-content.yaml}

exporters:
  otlp_grpc/cpt:
    endpoint: ${env:CPT_ENDPOINT}
    tls:
      ca_file: ${env:CPT_CA:-} # Empty means the system's authorities.
    auth: {authenticator: bearertokenauth/cpt}
    timeout: 30s
    retry_on_failure:
      max_elapsed_time: 0 # The default drops a batch after five minutes.
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 4294967296
      batch:
        min_size: 1048576
        max_size: 62914560 # otel-cpt accepts 64 MiB.

service:
  extensions: [bearertokenauth/agents, bearertokenauth/cpt, file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, transform/strip]
      exporters: [otlp_grpc/cpt]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, transform/strip]
      exporters: [otlp_grpc/cpt]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/cpt]
