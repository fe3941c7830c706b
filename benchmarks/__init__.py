"""Measured figures, side by side with the peers: `python -m benchmarks --help`."""
