"""`otel-cpt demo`: a simulated agent, and a webhook for the alert that it causes."""
