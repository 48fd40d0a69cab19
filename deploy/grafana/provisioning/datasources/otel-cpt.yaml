apiVersion: 1

datasources:
  - name: otel-cpt snapshot
    uid: otel-cpt-duckdb
    type: motherduck-duckdb-datasource
    access: proxy
    jsonData:
      path: /snapshot/dashboard.duckdb
      readOnly: true

  - name: otel-cpt Prometheus
    uid: otel-cpt-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
