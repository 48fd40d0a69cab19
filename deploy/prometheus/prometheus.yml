global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: otel-cpt
    authorization:
      credentials_file: /run/secrets/otel_cpt_read_token
    static_configs:
      - targets: ["otel-cpt:4318"]
