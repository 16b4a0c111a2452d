"""The papers' experiments, and our own. Run one with ``python -m benchmarks.studies.NAME [--quick]``."""
