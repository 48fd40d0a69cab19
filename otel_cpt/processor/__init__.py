"""Observations to cost lines to attempts, as pure functions of tables.

Import the modules themselves: `rules` must load without NumPy or Arrow.
"""
