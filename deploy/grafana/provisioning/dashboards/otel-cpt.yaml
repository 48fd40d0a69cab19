apiVersion: 1

providers:
  - name: otel-cpt
    type: file
    options:
      path: /etc/grafana/dashboards
