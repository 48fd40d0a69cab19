"""What agents import. It loads OpenTelemetry only; `otel_cpt` lists its public names."""
