"""Runs nyc-flows and its peers side by side on generated data: `python -m benchmarks`."""
