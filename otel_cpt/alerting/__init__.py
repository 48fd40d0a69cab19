"""The schedule, alert state and delivery."""
