"""Cost per solved task for AI agents, from OpenTelemetry."""
