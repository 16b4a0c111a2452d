"""The public tests: each checks its input, sets up, counts, and assembles a result."""
