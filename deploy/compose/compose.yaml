# Agents -> Collector -> otel-cpt -> Prometheus -> Alertmanager, and Grafana on the snapshot.
# Every port is published on the host's loopback only. docs/deploy.md has the steps.
name: otel-cpt

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-image: &image
  build:
    context: ../..
    dockerfile: deploy/Dockerfile

services:
  # A new volume belongs to root. This hands two of them to their writers, then exits.
  prepare:
    <<: *image
    user: "0"
    network_mode: none
    entrypoint: [chown, "10001:10001", /snapshot, /queue]
    healthcheck: {disable: true}
    volumes:
      - snapshot:/snapshot
      - queue:/queue

  otel-cpt:
    <<: [*service, *image]
    depends_on: &prepared
      prepare: {condition: service_completed_successfully}
    environment:
      OTEL_CPT_SETTINGS: /etc/otel-cpt/otel-cpt.toml
      OTEL_CPT_SEND_TOKEN: &send-token ${OTEL_CPT_SEND_TOKEN:?set it in deploy/compose/.env}
      OTEL_CPT_READ_TOKEN: ${OTEL_CPT_READ_TOKEN:?set it in deploy/compose/.env}
    env_file:
      - {path: hooks.env, required: false}
    ports: ["127.0.0.1:14318:4318"]
    read_only: true
    tmpfs: [/tmp]
    mem_limit: 4g
    stop_grace_period: 60s
    volumes:
      - data:/var/lib/otel-cpt
      - snapshot:/snapshot
      - ./otel-cpt.toml:/etc/otel-cpt/otel-cpt.toml:ro

  collector:
    <<: *service
    image: otel/opentelemetry-collector-contrib:0.165.0
    depends_on: *prepared
    user: "10001:10001"
    working_dir: /
    command: [--config, /etc/collector.yaml]
    environment:
      OTEL_CPT_SEND_TOKEN: *send-token
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes:
      - queue:/queue
      - ./collector.yaml:/etc/collector.yaml:ro
      - ../../collector_config:/collector_config:ro

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    secrets: [otel_cpt_read_token]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - alertmanager:/alertmanager
      - ../prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0-ubuntu # The DuckDB plugin needs glibc.
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/compose/.env}
      GF_INSTALL_PLUGINS: https://github.com/motherduckdb/grafana-duckdb-datasource/releases/download/v0.4.5/motherduck-duckdb-datasource-0.4.5.zip;motherduck-duckdb-datasource
      GF_PLUGINS_ALLOW_LOADING_UNSIGNED_PLUGINS: motherduck-duckdb-datasource
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - snapshot:/snapshot:ro
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro

secrets:
  otel_cpt_read_token:
    environment: OTEL_CPT_READ_TOKEN

volumes:
  data:
  snapshot:
  queue:
  prometheus:
  alertmanager:
  grafana:
