"""Bytes to observations: one decoder for every transport and file."""
