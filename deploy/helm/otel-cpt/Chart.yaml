apiVersion: v2
name: otel-cpt
description: Cost per solved task for AI agents, from OpenTelemetry
type: application
version: 0.1.0
appVersion: 0.1.0
