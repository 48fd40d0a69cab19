"""What `serve` publishes: the DuckDB snapshot, Prometheus metrics and the same figures over OTLP."""
