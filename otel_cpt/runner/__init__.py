"""`otel-cpt run`: runs a command with its telemetry pointed at a receiver of our own."""
