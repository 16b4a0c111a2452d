"""Which model is meant, and which statistics of it can be tested."""
