"""Speed, memory and accuracy, measured on demand: `python -m benchmarks.NAME`."""
