"""The feature test's nulls, and how their draws become p-values and decisions."""
