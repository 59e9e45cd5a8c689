"""Speed against the peers, measured side by side. Run `python -m benchmarks [NAME …]`."""
