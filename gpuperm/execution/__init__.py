"""Where work runs, in what batches, and how it is saved and shown."""
