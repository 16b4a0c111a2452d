"""Cross-validation, for many permuted responses at once. Q² is computed in `measures.py`."""
