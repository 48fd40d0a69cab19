"""Estimators, comparison, the gate and drift: pure NumPy, with time and seed as arguments."""
