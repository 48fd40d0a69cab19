description: The attributes, events and metrics of otel-cpt.
# An identifier with the registry's version. Nothing is served there.
schema_url: https://otel-cpt.invalid/schemas/0.1.0
dependencies:
  - schema_url: https://opentelemetry.io/schemas/1.41.0
    registry_path: https://github.com/open-telemetry/semantic-conventions@v1.41.0[model]
