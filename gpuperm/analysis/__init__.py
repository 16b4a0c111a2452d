"""The public tests, each readable from top to bottom, and their results."""
