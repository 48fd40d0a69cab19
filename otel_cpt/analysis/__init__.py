"""Estimators, comparison, the gate and drift: pure NumPy, with time and seed as arguments."""

MAX_UNCOSTED = 0.05
"""Above this share of uncosted attempts, CPT is not shown without its floor."""
